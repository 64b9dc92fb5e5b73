-- One row is an event, with the grade of its kind. Without a rule, that is 1.
select
    user,
    item,
    occasion,
    epoch_us(time) as first_time,
    (not is_mapped)::bigint as unmapped_events,
    event_grade as amount
from in_window
