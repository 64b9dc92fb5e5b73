-- One row: the window's events that lack a value, among the kinds of event that have one elsewhere in it.
select coalesce(sum(lacking), 0)::bigint as events_without_value
from (
    select count(*) - count(value) as lacking
    from known_events
    where time >= getvariable('cutoff') and {asked}
    group by lower(trim(event))
    having count(value) > 0
)
