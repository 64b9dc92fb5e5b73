-- Give each staged id that has no code the next one.
insert into {role}_ids
select (select coalesce(max({role}), -1) from {role}_ids) + row_number() over (), {role}_id
from staged_{role}s
anti join {role}_ids using ({role}_id)
