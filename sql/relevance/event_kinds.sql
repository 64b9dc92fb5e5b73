-- One row is an event name as the log spells it, commonest first.
select event, count(*) as events
from events
group by event
order by events desc, event
limit $most
