-- The strongest event.
max(event_grade)
