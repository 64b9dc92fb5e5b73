-- One row is a user whom the models are asked about: one who is scored, or one who only has impressions.
-- The two kinds never share a batch. A batch ends at so many users or so many rows, whichever comes first.
create or replace temp table users as
with relevant as (select user_code, count(*) as relevant_items from relevance group by user_code),

activity as (select user_code, count(*) as history_items from history group by user_code),

impressions as (select user_id, count(*) as impressions from shown group by user_id),

asked as (
    select
        user_code,
        user_id,
        relevant_items is not null as is_scored,
        coalesce(history_items, 0) as history_items,
        coalesce(relevant_items, 0) + coalesce(history_items, 0) + coalesce(impressions, 0) as row_count
    from user_codes
    left join relevant using (user_code)
    left join activity using (user_code)
    left join impressions using (user_id)
    where relevant_items is not null or impressions is not null
),

weighed as (
    select *, greatest(getvariable('batch_rows'), row_count * getvariable('batch_users')) as weight
    from asked
),

cut as (
    select
        *,
        (sum(weight) over (partition by is_scored order by user_id rows unbounded preceding) - weight)
        // (getvariable('batch_rows')::bigint * getvariable('batch_users')) as stretch
    from weighed
)

select
    user_code,
    user_id,
    is_scored,
    history_items,
    (dense_rank() over (order by is_scored desc, stretch) - 1)::integer as batch,
    (row_number() over (partition by is_scored, stretch order by user_id) - 1)::integer as index_in_batch
from cut
