-- user_values with a row per metric.
from (
    select
        date, model, candidates, user_id,
        unnest([{names}]::varchar[]) as metric,
        unnest([{values}]::double[]) as value,
        request_id
    from user_values
)
where value is not null
