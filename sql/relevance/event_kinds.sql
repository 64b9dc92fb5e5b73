-- One row is an event name as the log spells it, commonest first.
select event, sum(rows)::bigint as events
from part_counts
where outcome = 'events'
group by event
order by events desc, event
limit $most
