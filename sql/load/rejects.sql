-- One row is a row of delimited text that did not split. DuckDB may list several faults for it.
select line, max(error_type::varchar), coalesce(any_value(csv_line), '')
from temp.reject_errors
group by line
order by line
