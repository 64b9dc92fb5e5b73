-- Two files of which one repeats most of the other, as told by minutes that hold the very same events.
with twins as (
    select min(file_id) as one, max(file_id) as other, any_value(events) as events
    from file_minutes
    group by minute, digest
    having count(*) > 1
),

repeats as (select one, other, sum(events)::bigint as events from twins group by one, other),

sizes as (select id, path, rows from files join file_counts on id = file_id where outcome = 'events')

select first.path, second.path, events
from repeats
join sizes as first on first.id = one
join sizes as second on second.id = other
where events > greatest($by_chance, least(first.rows, second.rows) / 4)
order by events desc, one
limit 1
