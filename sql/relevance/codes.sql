-- Ids become whole numbers here, which makes the large history table small and quick to group.

-- One row is an item. The catalogue's items have the lowest codes.
create or replace temp table items as
with logged as (
    select item_id, min(time) < getvariable('cutoff') as has_history
    from events
    where time < getvariable('read_until')
    group by item_id
),

known as (
    select item_id, has_history, not getvariable('has_catalogue_file') as in_catalogue from logged
    union all
    select item_id, false, true from catalogue_file
    union all
    select distinct item_id, false, false from shown
),

merged as (
    select item_id, bool_or(has_history) as has_history, bool_or(in_catalogue) as in_catalogue
    from known
    group by item_id
)

select *, (row_number() over (order by in_catalogue desc, item_id) - 1)::integer as item
from merged;

-- One row is a user of the log or of the impressions.
create or replace temp table user_codes as
with known as (
    select user_id from events where time < getvariable('read_until')
    union
    select user_id from shown
)

select user_id, (row_number() over ())::integer as user_code
from known;
