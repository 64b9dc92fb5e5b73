-- Each experiment's online result beside its offline one, for every metric.
select experiment, control, treatment, kpi, metric, difference, change, lift, ci_low, ci_high
from experiments
join experiment_differences using (experiment, control, treatment, kpi)
order by kpi, metric, start, experiment, treatment, control
