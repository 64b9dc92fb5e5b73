-- One row is a relevant item of a user: graded above 0 in the window, and not seen before it.
create or replace temp table relevance as
with positive as (
    select user_code, item, grade
    from graded
    join user_codes using (user_id)
    join items using (item_id)
    where grade > 0
)

select *
from positive
anti join (select user_code, item from history where is_seen) using (user_code, item)
