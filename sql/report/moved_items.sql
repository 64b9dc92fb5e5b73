-- For each model and earlier date, the items whose share of the main metric has risen and fallen most since.
with items as (
    from item_metrics where list_contains($dates, date) and item_id != '(other)'
),
ends as (
    select date as since, model, item_id, title, contribution as before, 0 as after
    from items where date < $last
    union all
    select since, model, item_id, title, 0, contribution
    from items, (select distinct date as since from items where date < $last)
    where date = $last
),
moves as (
    select since, model, item_id, max(title) as title, sum(before) as before, sum(after) as after
    from ends
    where before + after > 0 and model in (select model from items where date = $last) -- runs of format 1 have no items
    group by all
),
largest as (
    select unnest(min_by(moves, (-abs(after - before), item_id), $most), recursive := true)
    from moves
    where abs(after - before) > 1e-12
    group by since, model, after > before
)
from largest order by abs(after - before) desc, item_id
