-- Format 1, attached as `older`, kept every row of a file with its ids as text.
insert into store (format_version) values ({version});

insert into parts (
    id, name, overwrite_unit, content, settings, zone, columns, unused, time_format,
    is_remainder, is_partial, has_clean_ids
)
select id, path, path, content, settings, zone, columns, unused, time_format, overwritten, overwritten, false
from older.files;

insert into user_ids select row_number() over () - 1, user_id from (select distinct user_id from older.events);
insert into item_ids select row_number() over () - 1, item_id from (select distinct item_id from older.events);

insert into event_rows
select file_id, user, item, time, event, value, null, null, false
from older.events
join user_ids using (user_id)
join item_ids using (item_id);

insert into part_counts (part, outcome, rows)
select file_id, outcome, rows from older.file_counts where outcome not in ('events', 'rows_read', 'rows_malformed');

insert into sightings from older.sightings;
insert into malformed_rows from older.malformed_rows;
insert into forgotten_users from older.forgotten_users;
insert into forgotten_files from older.forgotten_files;
