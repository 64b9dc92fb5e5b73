-- One row is a user of the window, with about how many rows they bring to a batch.
-- Shorter ids come first, which puts numbers in the order that lists usually have.
with occasions as (select user, count(*) as items from graded group by user, occasion),

asked as (select user, sum({rows})::bigint as rows from occasions group by user),

logged as (select user, count(*) as events from known_events group by user)

select user, user_id, rows + events as rows
from asked
join logged using (user)
join user_ids using (user)
order by length(user_id), user_id
