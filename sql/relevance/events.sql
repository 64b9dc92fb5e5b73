-- One row is an event before the window's end, with what tells its user's sessions apart.
create or replace temp view known_events as
select user, item, time, event, value, {session} as session
from ({events})
where time < getvariable('read_until')
