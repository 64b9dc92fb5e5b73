-- The rows of a part, counted from 0, that split into columns but are malformed.
select rowid - (select min(rowid) from staged where part = {part}) as row, fate
from staged
where part = {part} and fate in ({fates})
order by row
limit {most}
