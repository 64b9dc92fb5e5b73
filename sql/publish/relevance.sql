-- One run's relevance.
select {date}::date as date, user_id, item_id, grade
from {files}
