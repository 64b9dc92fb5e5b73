-- Format 2, attached as `older`, knew fewer markers, and did not record those that it met.
insert into store select {version}, commits from older.store;

insert into parts by name select * rename (unit as overwrite_unit), false as has_clean_ids from older.parts;

insert into user_ids from older.user_ids;
insert into item_ids from older.item_ids;
insert into event_rows from older.event_rows;
insert into part_counts from older.part_counts;
insert into part_minutes from older.part_minutes;
insert into sightings from older.sightings;
insert into malformed_rows from older.malformed_rows;
insert into forgotten_users from older.forgotten_users;
insert into forgotten_files from older.forgotten_files;
