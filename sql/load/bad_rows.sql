-- The rows of a file, counted from 0, that split into columns but are malformed.
select rowid - (select min(rowid) from log_rows where file_id = $file_id) as row, fate
from log_rows
where file_id = $file_id and list_contains($fates, fate)
order by row
limit $most
