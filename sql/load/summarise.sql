-- The digest is a sum, so the order of rows and their division into files do not change it.
insert into file_minutes
select file_id, date_trunc('minute', time), count(*), sum(hash(hash(user_id, item_id, time, event, value)))
from events
where file_id in ({file_ids})
group by all
