-- What became of each part's rows.
insert into part_counts
select part, {outcomes}[fate + 1] as outcome, event, rows, first_time, last_time
from (
    select part, fate, if(fate = {EVENT}, event, null) as event, count(*) as rows, min(time) as first_time, max(time) as last_time
    from ({rows})
    group by all
)
where outcome is not null
