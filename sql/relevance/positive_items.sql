-- One row is an item with a grade above 0, on the occasion that starts at $time or, without that, on any.
with started as (select *, min(first_time) over (partition by occasion) as start from graded)

select distinct item_id
from started
join item_ids using (item)
where grade > 0 and start = coalesce($time::bigint, start)
order by item_id
