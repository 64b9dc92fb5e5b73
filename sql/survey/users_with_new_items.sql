-- One row: the share of the last window's users who met an item in it that was new to them.
with pairs as (
    select user_id, min(time) as first_time, max(time) as last_time
    from (select {user} as user_id, {item} as item_id, {time} as time from {rows})
    where user_id is not null and item_id is not null
    group by user_id, item_id
),

last_window as (select max(last_time) - to_days(?::integer) as start from pairs)

select coalesce(count(distinct user_id) filter (first_time > start) / nullif(count(distinct user_id), 0), 1) as share
from pairs, last_window
where last_time > start
