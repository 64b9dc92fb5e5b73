-- One row is a grade that a user gave an item in the window, on one occasion of the task.
-- Where rows repeat all three, the highest grade counts.
create or replace temp {table_or_view} graded as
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
    {measured}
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
