-- The main metric over all users and for each segment of users, with the model's previous date in the same series.
-- `users` is what the mean counts once, and so the requests under average = "request".
with series as (
    select date, model, metric, lag(date) over (partition by model, metric, definition order by date) as previous_date
    from headline
)

select
    date, previous_date, model, metric, split_part(segment, '=', 1) as dimension, segment, value,
    case when configuration ->> '$.evaluation.average' = 'request' then requests else users end as users
from metrics
join series using (date, model, metric)
join (select run_id, configuration from runs) using (run_id)
where candidates in ('full', 'shown') and not regexp_matches(segment, '^(popularity=|familiarity=|item\.)')
