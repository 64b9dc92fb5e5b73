-- The main metric of each segment of users, with the model's previous date in the same series.
with series as (
    select date, model, metric, lag(date) over (partition by model, metric, definition order by date) as previous_date
    from headline
)

select date, previous_date, model, metric, split_part(segment, '=', 1) as dimension, segment, users, value
from metrics
join series using (date, model, metric)
where candidates in ('full', 'shown') and not regexp_matches(segment, '^(all$|popularity=|familiarity=|item\.)')
