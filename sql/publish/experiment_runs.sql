-- Each experiment's run is the newest complete one that ended by its start and scored both of its models.
-- A later window would hold the treatment's own traffic, and a leak says nothing of a metric.
update experiments
set date = newest.date, run_id = newest.run_id
from (
    with scored as (
        select distinct runs.date, runs.run_id, window_end, model
        from runs
        join metrics on metrics.date = runs.date and metric = main_metric
        anti join leaks on leaks.suspected and leaks.run_id = runs.run_id and leaks.model = metrics.model
        where is_current and runs.complete and segment = 'all' and candidates in ('full', 'shown')
    )
    select control, treatment, start, max(of_control.date) as date, arg_max(run_id, of_control.date) as run_id
    from (select distinct control, treatment, start from experiments)
    join scored of_control on of_control.model = control and of_control.window_end <= start
    join scored of_treatment using (run_id)
    where of_treatment.model = treatment
    group by control, treatment, start
) newest
where experiments.control = newest.control
    and experiments.treatment = newest.treatment
    and experiments.start = newest.start
