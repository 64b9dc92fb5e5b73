-- Every metric of every model on these dates, over all users and without sampling. The reward counts as one.
select date, model, metric, value, ci_low, ci_high
from metrics
where date between $first and $last and candidates in ('full', 'shown') and segment = 'all'
union all
select date, model, $reward, value, low, high
from exposure
where date between $first and $last and versus is null
