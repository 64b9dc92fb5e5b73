-- One run's per-user values, with a column per metric.
select {date}::date as date, * exclude (segment) from {files} where segment = 'all'
