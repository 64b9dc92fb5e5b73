-- user_values, from its rows in codes.
select {date}::date as date, model, candidates, user_id, request_id, coded.* exclude (ranking_code, request_code)
from stored.user_values as coded
join stored.rankings using (ranking_code)
join stored.keys using (request_code)
