-- The digest is a sum over ids, so the order of rows, their parts and their codes do not change it.
insert into part_minutes
select part, date_trunc('minute', time), count(*), sum(hash(hash({user}, {item}, time, event, value, session, id)))
from ({rows})
where fate = {EVENT}
group by all
