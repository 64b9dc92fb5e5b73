-- The models of the newest complete date, best first, and whether each is clearly behind the best.
with newest as (
    select *, first(model order by value desc, model) over () as leader
    from headline
    where date = (select max(date) from headline where not provisional)
)

select
    rank() over (order by newest.value desc) as place,
    newest.date,
    newest.model,
    newest.metric,
    newest.value,
    newest.ci_low,
    newest.ci_high,
    newest.lift,
    coalesce(comparisons.winner = newest.leader, false) as clearly_behind
from newest
left join comparisons
    on comparisons.date = newest.date
    and comparisons.metric = newest.metric
    and comparisons.candidates in ('full', 'shown')
    and list_sort([comparisons.model, comparisons.versus]) = list_sort([newest.model, newest.leader])
order by place, newest.model
