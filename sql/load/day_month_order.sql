-- How many dates can only be day first, and how many only month first.
with parts as (
    select regexp_extract({cell}, '^\s*(\d\d?)[-/.](\d\d?)[-/.]', ['first', 'second']) as part
    from {rows}
),

numbers as (
    select try_cast(part.first as integer) as first, try_cast(part.second as integer) as second
    from parts
)

select
    count(*) filter (first between 13 and 31 and second <= 12),
    count(*) filter (second between 13 and 31 and first <= 12)
from numbers
