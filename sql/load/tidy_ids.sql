-- In a part's column of whole numbers, 42.0 is 42 and NA is no id. Among other ids, both stay as they are.
update staged
set {column} = case when {column} not in {missing} then regexp_replace({column}, $zero_fraction, '') end
where ({column} in {missing} or contains({column}, '.'))
    and part in (
        select part
        from (
            select part, regexp_matches({column}, $whole_number) as whole, {column} in {missing} as missing
            from (select distinct part, {column} from staged)
        )
        group by part
        having bool_and(whole or missing) and bool_or(whole)
    )
