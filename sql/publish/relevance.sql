-- One run's relevance.
select {date}::date as date, * from {files}
