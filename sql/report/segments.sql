-- One metric by segment, on a date and on the dates that its changes are measured from.
select date, model, segment, split_part(segment, '=', 1) as dimension, value, ci_low, ci_high, users
from metrics
where metric = $metric and candidates in ('full', 'shown') and segment != 'all'
    and (date = $date or date in (select previous_date from changes where date = $date))
