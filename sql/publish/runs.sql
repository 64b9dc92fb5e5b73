-- A date's newest nightly run is its current one.
insert into runs by name
select
    *,
    coalesce(revision = max(revision) filter (kind = 'nightly') over (partition by date), false) as is_current,
    list_contains($outdated::varchar[], run_id) as outdated
from {run}
order by date, revision
