-- How old each model's newest result is, and how old the model was when it was judged.
with scored as (
    select date, window_start, window_end, complete, outdated, finished_at, unnest(models) as scored
    from runs
    where is_current
)

select
    scored.name as model,
    date,
    date_diff('day', window_end, timezone('UTC', now())) as days_since_window_end,
    scored.trained_until,
    date_diff('day', scored.trained_until, window_start) as days_from_training_to_date,
    not complete as provisional,
    outdated,
    finished_at
from scored
where scored.refused is null
qualify date = max(date) over (partition by scored.name)
order by model
