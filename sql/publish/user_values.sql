-- One run's per-user values, with a column per metric.
select {date}::date as date, columns(lambda name: name not in ('segment', 'request_code')) from {files} where segment = 'all'
