-- In a column of whole numbers, 42.0 is 42 and NA is no id. Among other ids, both stay as they are.
update log_rows
set {column} = case when {column} not in {missing} then regexp_replace({column}, $zero_fraction, '') end
where file_id = $file_id
    and ({column} in {missing} or contains({column}, '.'))
    and (
        select bool_and(whole or missing) and bool_or(whole)
        from (
            select regexp_matches({column}, $whole_number) as whole, {column} in {missing} as missing
            from log_rows
            where file_id = $file_id
        )
    )
