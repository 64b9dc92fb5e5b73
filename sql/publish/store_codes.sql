-- One run's per-user rows, in a fifth of the time that their ids would take to copy.
create table stored.keys (request_code integer, user_id varchar, request_id varchar);
insert into stored.keys by name from {keys};

create table stored.items (item integer, item_id varchar);
insert into stored.items by name from {items};

create table stored.relevance (
    request_code integer using compression bitpacking,
    item integer using compression bitpacking,
    grade double using compression alp
);
insert into stored.relevance select request_code, item, grade from {relevance};

create table stored.user_values as
select columns(lambda name: name not in ('user_id', 'request_id', 'segment')) from {values} where segment = 'all'
