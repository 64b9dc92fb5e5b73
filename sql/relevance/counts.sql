-- One row: what grading dropped, and whether any grade is negative, NaN or too large to add up.
select
    coalesce(sum(unmapped_events), 0)::bigint as window_events_unmapped,
    count(*) filter (amount is null) as pairs_without_value,
    count(*) filter (grade not between 0 and $largest) as bad_grades
from graded
