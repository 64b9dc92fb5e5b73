-- A folder per batch, so that a worker reads its own users' rows and no others.
copy (select batch, index_in_batch as user, item, grade from relevance join users using (user_code))
to {relevance} (format parquet, partition_by batch, compression lz4);

copy (select batch, index_in_batch as user, item from history join users using (user_code) where is_seen)
to {seen} (format parquet, partition_by batch, compression lz4);

copy (select batch, user_id as user, item_id as item, shown.* exclude (user_id, item_id) from shown join users using (user_id))
to {shown} (format parquet, partition_by batch, compression lz4);
