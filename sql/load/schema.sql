-- The event store. It is private to the pipeline, which reads only the views `events` and `minutes`.
create table store (format_version integer not null);

-- One row is one content of a log file, loaded once whatever its names have been.
create table files (
    id integer not null,
    path varchar not null,      -- as last seen, relative to the configuration
    content varchar not null,
    settings varchar not null,  -- how it was read
    zone varchar,               -- null where the zone had no say in its times
    columns varchar not null,   -- JSON: role → column
    unused varchar not null,    -- JSON: its other columns
    time_format varchar not null,
    first_time timestamp,
    last_time timestamp,
    overwritten boolean not null default false,  -- its path now holds other rows, and these were kept
    summarised boolean not null default false
);

-- One row is a file whose content is known for as long as its stamp, a hash of its name, size and times, lasts.
create table sightings (stamp varchar not null, content varchar not null);

-- One row is one row of a file, in the file's order. `fate` says why it is no event, where the ids do not.
-- Naming each compression spares DuckDB from trying them all. Compressing the ids would double a load's time.
create table log_rows (
    file_id integer using compression rle,
    user_id varchar using compression uncompressed,
    item_id varchar using compression uncompressed,
    time timestamp using compression bitpacking,
    event varchar using compression dict_fsst,
    value double using compression alp,
    fate utinyint using compression rle
);

create table file_counts (file_id integer not null, outcome varchar not null, rows bigint not null);

create table file_minutes (file_id integer not null, minute timestamp, events bigint, digest hugeint);

-- One row is a malformed row, kept aside.
create table malformed_rows (file_id integer not null, line bigint, reason varchar, text varchar);

create table forgotten_users (hash varchar not null);

create table forgotten_files (content varchar not null);

create view events as
select user_id, item_id, time, event, value, file_id
from log_rows
where fate is null and user_id is not null and item_id is not null;

create view minutes as
select minute, sum(events)::bigint as events, sum(digest)::hugeint as digest
from file_minutes
group by minute;

create view kept_aside as
select files.path as file, line, reason, text
from malformed_rows
join files on files.id = file_id;
