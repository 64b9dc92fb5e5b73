-- One row: what grading kept and dropped.
select
    coalesce(sum(unmapped_events), 0)::bigint as window_events_unmapped,
    count(*) as window_pairs,
    count(*) filter (amount is null) as pairs_without_value
from graded
