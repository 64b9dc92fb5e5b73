-- One run's per-user rows in codes, which are much quicker to store than text, and what each code stands for.
create table stored.keys (request_code integer, user_id varchar, request_id varchar);
insert into stored.keys by name from {keys};

create table stored.items (item integer, item_id varchar);
insert into stored.items by name from {items};

create table stored.rankings as
select hash(model, candidates) as ranking_code, * from (select distinct model, candidates from {values});

create table stored.relevance (
    request_code integer using compression bitpacking,
    item integer using compression bitpacking,
    grade double using compression alp
);
insert into stored.relevance select request_code, item, grade from {relevance}
