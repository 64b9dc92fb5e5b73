-- One row is an event before the window's end, with what tells its user's sessions apart.
-- Events without a session are one if they share their moment.
create or replace temp view known_events as
select user, item, time, event, value, coalesce(session, epoch_us(time)) as session
from ({events})
where time < getvariable('read_until')
