-- A stored part's rows, in the form that stage_rows.sql gives those of a file.
select
    part,
    null::bigint as user_integer,
    null::bigint as item_integer,
    user_id as user_text,
    item_id as item_text,
    time,
    event,
    value,
    session,
    id,
    null::utinyint as fate
from restaged
where part = {part}
