-- One row is an event of an overwritten part that the new parts in its place lack. Each new row matches one old row.
create or replace temp table missing_rows as
with versions as (
    select
        unnest($parts::integer[]) as part,
        unnest($overwrite_units::varchar[]) as overwrite_unit,
        unnest($are_new::boolean[]) as is_new
),

-- A minute with the same digest on both sides needs no closer look. Digests leave repeats out.
changed_minutes as (
    select overwrite_unit, minute
    from part_minutes
    join versions using (part)
    group by overwrite_unit, minute
    having sum(if(is_new, digest, -digest)) <> 0
    union
    select overwrite_unit, date_trunc('minute', time)
    from event_rows
    join versions using (part)
    where part in ({parts}) and is_repeat
),

compared as (
    select row, part, overwrite_unit, is_new, user, item, detail, time, date_trunc('minute', time) as minute
    from keyed_rows
    join versions using (part)
    where part in ({parts})
)

select row, part, compared.overwrite_unit, time, is_remainder
from compared
semi join changed_minutes using (overwrite_unit, minute)
join parts on parts.id = part
window same_event as (partition by compared.overwrite_unit, user, item, detail)
qualify not is_new
    and row_number() over (same_event order by is_new, is_remainder, row) > count(*) filter (is_new) over same_event
