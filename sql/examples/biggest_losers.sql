-- For each pair of models, the ten users who would lose most by a move from `versus` to `model`,
-- on the newest date and its main metric. `nightrank explain USER --model MODEL` shows why.
with newest as (
    select model, user_id, avg(value) as value  -- over the user's requests
    from user_metrics
    where date = (select max(date) from headline)
        and metric = (select arg_max(metric, date) from headline)
        and candidates in ('full', 'shown')
        and model != 'random'
    group by model, user_id
)

select
    ours.model,
    theirs.model as versus,
    user_id,
    ours.value,
    theirs.value as versus_value,
    theirs.value - ours.value as loss
from newest as ours
join newest as theirs using (user_id)
where theirs.value > ours.value
qualify row_number() over (partition by ours.model, theirs.model order by loss desc, user_id) <= 10
order by ours.model, versus, loss desc, user_id
