-- For each date and two models, the items on which each gains most on the other.
with items as (
    from item_metrics where list_contains($dates, date) and item_id != '(other)' and model != 'random'
),
gaps as (
    select
        date, of_model.model, of_versus.model as versus, item_id, of_model.title, of_model.relevant, of_model.hits,
        of_versus.hits as versus_hits, of_model.contribution - of_versus.contribution as difference
    from items as of_model join items as of_versus using (date, item_id)
    where of_model.model < of_versus.model and abs(difference) > 1e-12
),
largest as (
    select unnest(min_by(gaps, (-abs(difference), item_id), $most), recursive := true)
    from gaps
    group by date, model, versus, difference > 0
)
from largest order by difference desc, item_id
