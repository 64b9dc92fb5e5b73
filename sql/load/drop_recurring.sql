-- Before a file is appended to its earlier version, the rows that both hold leave the earlier one.
-- The fate is compared too, and rows that are no events have no ids, so their counts do not double either.
delete from log_rows as old
where old.file_id = $file_id
    and exists (
        select 1
        from log_rows as new
        where new.file_id in ({file_ids})
            and new.time = old.time
            and new.user_id is not distinct from old.user_id
            and new.item_id is not distinct from old.item_id
            and new.event is not distinct from old.event
            and new.fate is not distinct from old.fate
    )
