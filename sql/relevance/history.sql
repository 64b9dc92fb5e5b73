-- One row is a user and an item that met before the cutoff.
create or replace temp table history as
with marked as (
    select
        user_code,
        item,
        time >= getvariable('popular_since') as is_recent,
        event_kinds.makes_seen and time >= getvariable('seen_since') as is_seen
    from events
    join event_kinds on events.event is not distinct from event_kinds.event
    join user_codes using (user_id)
    join items using (item_id)
    where time < getvariable('cutoff')
)

select user_code, item, bool_or(is_recent) as is_recent, bool_or(is_seen) as is_seen
from marked
group by user_code, item
