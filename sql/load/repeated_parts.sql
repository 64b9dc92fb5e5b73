-- The two parts that share most events without an id, and one of those events.
select first.name, second.name, count(distinct repeated.row) as events, min(repeated.time)
from keyed_rows as repeated
join keyed_rows as counted using (user, item, detail)
join parts as first on first.id = counted.part
join parts as second on second.id = repeated.part
where repeated.part in ({parts}) and repeated.is_repeat and repeated.id is null
    and not counted.is_repeat and first.overwrite_unit <> second.overwrite_unit
group by all
order by events desc, 1, 2
limit 1
