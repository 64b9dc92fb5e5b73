-- Every row is staged, in order, so that it can be counted and traced to its line. Only events keep their ids.
-- An id is staged as an integer if it spells one, and else as text.
with cells as (
    select
        {part} as part,
        {user} as user_id,
        {item} as item_id,
        {time} as time,
        {event} as event,
        {value} as value,
        {session} as session,
        {id} as id,
        {is_filler} as is_filler,
        {is_kept} as is_kept,
        {has_inexact_id} as has_inexact_id,
        {has_value} as has_value
    from {rows}
),

parsed as (
    select *, {user_number} as user_number, {item_number} as item_number
    from cells
),

judged as (
    select
        *,
        {user_integer} as user_integer,
        {item_integer} as item_integer,
        case
            when is_filler then {FILLER}
            when not is_kept then {FILTERED}
            when has_inexact_id then {INEXACT_ID}
            when user_id is null or item_id is null then null
            when time is null then {BAD_TIME}
            when has_value and (value is null or isinf(value)) then {BAD_VALUE}
        end as fate
    from parsed
)

select
    part,
    case when fate is null then user_integer end as user_integer,
    case when fate is null then item_integer end as item_integer,
    case when fate is null and user_integer is null then user_id::varchar end as user_text,
    case when fate is null and item_integer is null then item_id::varchar end as item_text,
    time::timestamp as time,
    {optional}
    fate::utinyint as fate  -- why it is no event, where the ids do not say
from judged
