-- One run's values per user, with the codes of store_codes.sql.
create table stored.user_values as
select
    hash(model, candidates) as ranking_code,
    columns(lambda name: name not in ('model', 'candidates', 'segment', 'user_id', 'request_id'))
from {values}
where segment = 'all'
