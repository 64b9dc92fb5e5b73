-- How many events of an earlier file are in each of some new files.
select new.file_id, count(*)
from (
    select distinct file_id, user_id, item_id, time
    from events
    where file_id in ({file_ids}) and time between $first_time and $last_time
) as new
join events as old using (user_id, item_id, time)
where old.file_id = $file_id
group by new.file_id
