-- One run's relevance. It names its items by their codes or, in formats 1 and 2, by their ids.
select {date}::date as date, columns(lambda name: name not in ('request_code', 'item')) from {files}
