-- One row is what became of some rows of a file. The last two columns hint at ids that need tidying.
select
    coalesce(fate, case when user_id is null then {WITHOUT_USER} when item_id is null then {WITHOUT_ITEM} else {EVENT} end),
    count(*),
    min(time),
    max(time),
    bool_or({untidy_user}),
    bool_or({untidy_item})
from log_rows
where file_id = $file_id
group by 1
