-- One run's relevance.
select {date}::date as date, columns(lambda name: name not in ('request_code', 'item')) from {files}
