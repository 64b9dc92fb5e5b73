-- Rows wait here with their ids as text, so that many small parts are coded together.
create or replace temp table staged (
    part integer,
    user_id varchar,
    item_id varchar,
    time timestamp,
    event varchar,
    value double,
    session bigint,
    id bigint,
    fate utinyint  -- why it is no event, where the ids do not say
)
