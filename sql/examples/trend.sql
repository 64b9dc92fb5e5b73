-- Each model's main metric by date, with its change and its mean over seven days.
-- A changed metric or definition starts a new series, so no change is taken across one.
select
    date,
    model,
    metric,
    value,
    ci_low,
    ci_high,
    value - lag(value) over series as change,
    avg(value) over (series range between interval 6 days preceding and current row) as mean_of_7_days,
    provisional,
    definition
from headline
window series as (partition by model, metric, definition order by date)
order by model, date
