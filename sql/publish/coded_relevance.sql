-- relevance, from its rows in codes.
select {date}::date as date, user_id, item_id, grade, request_id
from stored.relevance
join stored.keys using (request_code)
join stored.items using (item)
