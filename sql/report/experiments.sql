-- Every experiment. Its run is stale if a whole later window would still have ended by its start.
select
    experiments.*,
    coalesce(wanted_date - runs.date >= round(epoch(window_end - window_start) / 86400), false) as is_stale
from experiments
left join runs using (run_id)
order by start, experiment, treatment, control, kpi
