-- The event store. It is private to the pipeline, which reads the id tables and the views.
create table store (format_version integer not null, commits bigint not null default 0);

-- One row is one content of a part of the log, such as a file, loaded once whatever its names have been.
create table parts (
    id integer not null,
    name varchar not null,      -- as last seen; a path is relative to the configuration
    overwrite_unit varchar not null,  -- what is overwritten as a whole: the part itself, its folder or its table
    content varchar not null,
    settings varchar not null,  -- JSON: how it was read; once a user is forgotten, SQL that names one is hashed
    zone varchar,               -- null where the zone had no say in its times
    columns varchar not null,   -- JSON: role → column
    unused varchar not null,    -- JSON: its other columns
    time_format varchar not null,
    is_remainder boolean not null default false,  -- it was overwritten, and holds what the new version lacked
    is_partial boolean not null default false,    -- some rows are not stored, so it is read again if it returns
    is_compared boolean not null default false,   -- its repeats of other parts' events are marked
    has_clean_ids boolean not null default true   -- false from a migration until the next load
);

-- One row is a part whose content is known for as long as its stamp, such as a file's size and times, lasts.
create table sightings (stamp varchar not null, content varchar not null);

-- One row is an id and its code. An id may outlast its events, unless its user is forgotten.
create table user_ids (user integer not null, user_id varchar not null);
create table item_ids (item integer not null, item_id varchar not null);

-- One row is an event of a part. Naming each compression spares DuckDB from trying them all.
create table event_rows (
    part integer using compression rle,
    user integer using compression bitpacking,
    item integer using compression bitpacking,
    time timestamp using compression bitpacking,
    event varchar using compression dict_fsst,
    value double using compression alp,
    session bigint using compression uncompressed,  -- a hash of the session's id
    id bigint using compression uncompressed,       -- a hash of the event's id
    is_repeat boolean using compression rle         -- another row already counts for this event
);

-- Summaries of each part, so that no question about the whole log has to scan its events.
create table part_counts (
    part integer not null,
    outcome varchar not null,  -- what became of these rows, as `data_quality` names it
    event varchar,
    rows bigint not null,
    first_time timestamp,
    last_time timestamp
);
create table part_minutes (part integer not null, minute timestamp, events bigint, digest hugeint);
create table part_markers (part integer not null, role varchar not null, marker varchar not null, rows bigint not null);

-- One row was stored as an event, and then dropped for a marker. Another `missing_ids` brings it back.
create table marked_rows (
    part integer not null,
    user_id varchar not null,
    item_id varchar not null,
    time timestamp,
    event varchar,
    value double,
    session bigint,
    id bigint,
    outcome varchar not null  -- under which `part_counts` has it
);

-- One row is a malformed row, kept aside.
create table malformed_rows (part integer not null, line bigint, reason varchar, text varchar);

-- Copies of forgotten.json.
create table forgotten_users (hash varchar not null);
create table forgotten_files (content varchar not null);

create view coded_events as
select user, item, time, event, value, session from event_rows where not is_repeat;

create view named_rows as
select user_id, item_id, time, event, value, session, id, part, is_repeat
from event_rows
join user_ids using (user)
join item_ids using (item);

create view events as
select user_id, item_id, time, event, value, session from named_rows where not is_repeat;

-- Two rows are the same event if they agree in user, item and detail: the id, or else everything.
create view keyed_rows as
select rowid as row, *, coalesce(id, (hash(time, event, value, session) >> 1)::bigint) as detail
from event_rows;

create view minutes as
select minute, sum(events)::bigint as events, sum(digest)::hugeint as digest
from part_minutes
group by minute;

create view kept_aside as
select parts.name as file, line, reason, text
from malformed_rows
join parts on parts.id = part;
