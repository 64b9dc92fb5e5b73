-- The parts whose column holds whole numbers. There 42.0 is 42 and NA is no id. Among other ids, both stay.
select part
from (
    select part, regexp_matches({column}, $whole_number) as whole, {column} in {missing} as missing
    from (select distinct part, {column} from {rows})
)
group by part
having bool_and(whole or missing) and bool_or(whole)
