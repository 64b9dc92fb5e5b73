-- Delete the events that some parts only repeat. One of which they hold more copies than others do stays whole.
delete from event_rows
where part in ({parts}) and rowid in (
    select row
    from keyed_rows
    join parts on parts.id = part
    where part in ({parts})
    qualify bool_and(is_repeat) over (partition by overwrite_unit, user, item, detail)
)
