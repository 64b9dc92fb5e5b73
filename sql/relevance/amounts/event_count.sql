-- The number of events, each weighted by its grade.
sum(event_grade)
