-- One row: what a column of text holds.
with cells as (
    select try_cast(replace({column}, ',', '.') as double) as number, count(*) as rows
    from {rows}
    where {column} is not null
    group by {column}
)

select
    coalesce(sum(rows), 0)::bigint as filled,
    count(*) as "distinct",
    coalesce(max(rows), 0) as commonest,
    coalesce(sum(rows) filter (number is not null), 0)::bigint as numbers,
    coalesce(sum(rows) filter (number = 0), 0)::bigint as zeros,
    coalesce(sum(rows) filter (number <> floor(number)), 0)::bigint as fractions,
    min(number) as lowest,
    max(number) as highest
from cells
