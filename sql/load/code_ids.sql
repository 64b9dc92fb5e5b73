-- Give each staged id its code, or the next free one if it is new.
create temp table {role}_codes as
select {role}_id, {role}, false as is_new
from staged_{role}s
join (select {role}, {role}_id as known from {role}_ids) on known = {role}_id::varchar;

insert into {role}_codes
select {role}_id, (select coalesce(max({role}), -1) from {role}_ids) + row_number() over (), true
from staged_{role}s
anti join {role}_codes using ({role}_id);

insert into {role}_ids select {role}, {role}_id from {role}_codes where is_new
