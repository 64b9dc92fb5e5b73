-- One row is one of a user's last events before a moment, the newest first.
select time, item_id, event, value
from events
where user_id = $user and time < $until
order by time desc, item_id
limit $most
