-- Keep the stored rows of some parts that the id rule has just dropped, which only `restaged` still holds.
insert into marked_rows
with marked as (
    select
        *,
        (part, 'user', user_id) in (select (part, role, marker) from part_markers) as lacks_user,
        (part, 'item', item_id) in (select (part, role, marker) from part_markers) as lacks_item
    from restaged
)

select
    part, user_id, item_id, time, event, value, session, id,
    if(lacks_user, 'rows_without_user', 'rows_without_item') as outcome
from marked
where lacks_user or lacks_item
