insert into metric_revisions by name
select stored.* exclude (row), not runs.complete as provisional, runs.definition, runs.revision, runs.is_current
from (select *, row_number() over () as row from {metrics}) as stored
join runs using (run_id)
order by row;

insert into metrics by name
select * exclude (revision, is_current) from metric_revisions where is_current;

insert into headline by name
with main as (
    select metrics.* exclude (candidates, segment, worst, best)
    from metrics
    join runs using (run_id)
    where metric = main_metric and candidates = 'full' and segment = 'all'
)

select *, value / nullif(max(value) filter (model = 'popular') over (partition by date), 0) - 1 as lift
from main
order by date, value desc, model;
