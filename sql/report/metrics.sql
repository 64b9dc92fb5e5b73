-- The rows of these dates over all users. A metric that has only segments, such as exposure, keeps those.
with dated as (
    from metrics where list_contains($dates, date)
),
overall as (
    from dated where segment = 'all'
)
from overall
union all
from dated anti join overall using (date, metric)
