-- One row: what the split kept and dropped.
with pairs as (
    select
        count(*) as pairs,
        coalesce(sum(unmapped_events), 0) as unmapped_events,
        count(*) filter (amount is null) as pairs_without_value,
        count(*) filter (grade = 0) as pairs_not_relevant,
        count(distinct user_id) as active_users
    from graded
),

relevant as (
    select count(*) as relevant_pairs, count(*) filter (not in_catalogue) as outside_catalogue
    from relevance
    join items using (item)
),

scored as (
    select count(*) as users, count(*) filter (history_items = 0) as cold_users from users where is_scored
)

select
    unmapped_events::bigint as window_events_unmapped,
    pairs as window_pairs,
    pairs_without_value,
    pairs_not_relevant,
    pairs - pairs_not_relevant as positive_pairs,
    pairs - pairs_not_relevant - relevant_pairs as relevant_pairs_seen,
    relevant_pairs,
    outside_catalogue as relevant_pairs_outside_catalogue,
    users,
    cold_users as users_cold,
    active_users - users as users_with_nothing_relevant,
    (select count(*) from items where in_catalogue) as catalogue_items,
    (select count(distinct user_code) from history where is_recent) as recent_users
from pairs, relevant, scored
