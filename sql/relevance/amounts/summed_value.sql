-- The summed value. An event's grade weights it, and an event of grade 0 adds nothing.
sum(case when event_grade > 0 then event_grade * value else 0 end)
