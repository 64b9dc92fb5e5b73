-- Treatment less control, on every metric that an experiment's run has for both. The reward counts as one.
insert into experiment_differences by name
with offline as (
    select date, model, metric, value
    from metrics
    where segment = 'all' and candidates in ('full', 'shown') and value is not null
    union all
    select date, model, $reward, value
    from exposure
    where versus is null and value is not null
)
select
    experiment,
    control,
    treatment,
    kpi,
    of_control.metric,
    of_treatment.value - of_control.value as difference,
    (of_treatment.value - of_control.value) / nullif(abs(of_control.value), 0) as change
from experiments
join offline of_control on of_control.date = experiments.date and of_control.model = control
join offline of_treatment
    on of_treatment.date = experiments.date
    and of_treatment.model = treatment
    and of_treatment.metric = of_control.metric
