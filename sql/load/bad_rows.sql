-- The rows of a staged part, counted from 0, that split into columns but are malformed.
select file_row_number as row, fate
from {rows}
where fate in ({fates})
order by row
limit {most}
