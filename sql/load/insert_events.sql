-- Rows that are no events lack an id that has a code, and so drop out of the joins.
insert into event_rows
select part, user, item, time, event, value, session, id, false
from {rows}
join user_codes using (user_id)
join item_codes using (item_id)
