-- One metric of every model up to a date, over the full catalogue and all users.
select date, model, value, ci_low, ci_high, provisional, definition
from metrics
where metric = $metric and date <= $date and candidates in ('full', 'shown') and segment = 'all'
order by date
