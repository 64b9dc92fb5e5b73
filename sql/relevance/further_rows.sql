-- One row is a user of the window, with the rows that the task makes of their grades.
with occasions as (select user, count(distinct item) as items from graded group by user, occasion)

select user, sum({rows})::bigint as rows from occasions group by user
