-- A session is known by its start: a user's first event, or the first after a pause.
with paused as (
    select *, time - lag(time) over (partition by user order by time) as pause from coded_events
)

select
    * exclude (session, pause),
    max(epoch_us(time)) filter (pause is null or pause > getvariable('session_gap')) over (partition by user order by time) as session
from paused
