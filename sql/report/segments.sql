-- Every metric by segment on these dates. `place` is a segment's rank by size within its dimension.
-- Runs of format 1 hold segments so small that their names could identify someone.
with segment_rows as (
    select
        date, model, metric, segment, split_part(segment, '=', 1) as dimension, value, ci_low, ci_high, users,
        requests, max(users) over (partition by date, segment) as size
    from metrics
    where list_contains($dates, date) and candidates in ('full', 'shown') and segment != 'all'
)
select *, dense_rank() over (partition by date, dimension order by size desc, segment) as place
from segment_rows
where size is null or size >= $least_users or dimension in ('activity', 'popularity')
order by date, dimension, place
