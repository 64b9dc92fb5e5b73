-- One row is a user and an item that met in the window, on one occasion of the task, with their grade.
create or replace temp table graded as
with in_window as (
    select
        user,
        item,
        {occasion} as occasion,
        time,
        value,
        trim(events.event) collate nocase as event,
        event_kinds.grade as event_grade,
        event_kinds.is_mapped
    from known_events as events
    join event_kinds on events.event is not distinct from event_kinds.event
    where time >= getvariable('cutoff') and {asked}
),

measured as (
    select
        user,
        item,
        occasion,
        epoch_us(min(time)) as first_time,
        count(*) filter (not is_mapped) as unmapped_events,
        (
            {amount}
        )::double as amount
    from in_window
    group by user, item, occasion
)

select
    *,
    case
        when amount is null then 0
        -- NaN compares above every number, so it is told apart before any comparison.
        when isnan(amount) then if(getvariable('min_rating') is null, amount, 0)
        when amount < getvariable('min_rating') then 0
        when getvariable('thresholds') is null then amount
        else len(list_filter(getvariable('thresholds')::double[], lambda threshold: threshold <= amount))
    end as grade
from measured
