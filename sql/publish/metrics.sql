-- Add to the stored rows in metric_revisions what their runs say, and derive metrics and headline.
update metric_revisions
set provisional = not runs.complete, definition = runs.definition, revision = runs.revision, is_current = runs.is_current
from runs
where runs.run_id = metric_revisions.run_id;

insert into metrics by name
select {metrics} from metric_revisions where is_current;

insert into headline by name
with main as (
    select metrics.*
    from metrics
    join runs using (run_id)
    where metric = main_metric and candidates in ('full', 'shown') and segment = 'all'
)

select {headline}
from (
    select *, value / nullif(max(value) filter (model = 'popular') over (partition by date), 0) - 1 as lift
    from main
)
order by date, value desc, model;
