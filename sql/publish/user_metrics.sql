-- One run's per-user values, which are stored with a column per metric.
select {date}::date as date, model, candidates, user_id, metric, value
from (select * exclude (segment) from {files} where segment = 'all')
unpivot (value for metric in (columns(* exclude (model, candidates, user_id))))
