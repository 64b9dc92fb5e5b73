-- One row is an item that was logged before the window's end.
with logged as (select item, min(time) < getvariable('cutoff') as has_history from known_events group by item)

select item, item_id, has_history
from logged
join item_ids using (item)
order by item_id
