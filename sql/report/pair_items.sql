-- For each date and two models, the items on which each gains most on the other.
with items as (
    from item_metrics where list_contains($dates, date) and item_id != '(other)' and model != 'random'
),
gaps as (
    select
        date, own.model, other.model as versus, item_id, own.title, own.relevant, own.hits,
        other.hits as versus_hits, own.contribution - other.contribution as difference
    from items as own join items as other using (date, item_id)
    where own.model < other.model and abs(difference) > 1e-12
),
largest as (
    select unnest(min_by(gaps, (-abs(difference), item_id), $most), recursive := true)
    from gaps
    group by date, model, versus, difference > 0
)
from largest order by difference desc, item_id
