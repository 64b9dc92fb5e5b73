-- The newest date's main metric among sampled candidates, beside its value over the full catalogue.
-- For a top-k list, only the range from worst to best says what the model itself would get.
with newest as (
    select * from headline where date = (select max(date) from headline)
)

select
    model,
    sampled.candidates,
    newest.value as full_value,
    sampled.value as sampled_value,
    sampled.worst,
    sampled.best,
    sampled.value / nullif(newest.value, 0) as inflation,
    rank() over (partition by sampled.candidates order by newest.value desc) as full_place,
    rank() over (partition by sampled.candidates order by sampled.value desc) as sampled_place
from newest
join metrics as sampled using (date, model, metric)
where sampled.candidates not in ('full', 'shown') and sampled.segment = 'all'
order by sampled.candidates, full_place, model
