-- One row is an item, in the order of its code, with `popular`'s score.
with recent as (select item, count(*) as users from history where is_recent group by item)

select item_id, in_catalogue, has_history, coalesce(recent.users, 0) as popularity
from items
left join recent using (item)
order by item
