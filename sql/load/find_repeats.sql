-- One row is a stored row whose `is_repeat` is wrong, among the events that some parts hold.
-- An overwrite unit that holds an event n times has n events, unless they have an id. The first loaded copy counts.
create or replace temp table wrongly_marked as
with suspects as not materialized (
    select row, part, overwrite_unit, user, item, detail, keyed_rows.id is not null as has_id, is_repeat
    from keyed_rows
    join parts on parts.id = part
    where time between $first_time and $last_time
),

-- Grouping by one number first leaves the sorts below only the few rows that may be repeats.
shared as (
    select hash(user, item, detail) as key
    from suspects
    where key in (select hash(user, item, detail) from keyed_rows where part in ({parts}))
    group by key
    having count(*) > 1 or bool_or(is_repeat)
),

numbered as (
    select *, if(has_id, 1, row_number() over (partition by overwrite_unit, user, item, detail order by part, row)) as copy
    from suspects
    where hash(user, item, detail) in (from shared)
)

select row, part
from numbered
qualify is_repeat <> (row_number() over (partition by user, item, detail, copy order by part, row) > 1)
