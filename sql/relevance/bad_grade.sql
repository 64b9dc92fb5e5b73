-- The first pair whose grade is negative, NaN or too large to add up.
select user_id, item_id, grade
from graded
join user_ids using (user)
join item_ids using (item)
where grade not between 0 and $largest
order by user_id, item_id
limit 1
