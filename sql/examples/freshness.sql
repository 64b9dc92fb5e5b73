-- How old each model's newest result is, and how old the model was when it was judged.
with scored as (
    select date, window_start, window_end, complete, outdated, finished_at, unnest(models) as own
    from runs
    where is_current
)

select
    own.name as model,
    date,
    date_diff('day', window_end, timezone('UTC', now())) as days_since_window_end,
    own.trained_until,
    date_diff('day', own.trained_until, window_start) as days_from_training_to_date,
    not complete as provisional,
    outdated,
    finished_at
from scored
where own.refused is null
qualify date = max(date) over (partition by own.name)
order by model
