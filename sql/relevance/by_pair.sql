-- One row is all of a user's events on an item, on one occasion.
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
