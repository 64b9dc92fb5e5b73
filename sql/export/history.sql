-- Every event before the cutoff, in an order that does not depend on how the log was loaded.
copy (
    select user_id, item_id, time at time zone 'UTC' as time {further_columns}
    from events
    where events.time < $cutoff
    order by events.time, user_id, item_id, event, value, session
) to {file} (format {format})
