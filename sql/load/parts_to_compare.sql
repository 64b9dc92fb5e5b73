-- One row is a part whose repeats must be looked for. Without an id, only parts that overlap in time share events.
with spans as (
    select part, overwrite_unit, is_compared, min(first_time) as first_time, max(last_time) as last_time
    from part_counts
    join parts on parts.id = part
    where {has_stored_rows}
    group by all
)

select part, first_time, last_time
from spans as this
where not is_compared and (
    $has_id
    or part in ({repeating})
    or exists (
        from spans as other
        where other.overwrite_unit <> this.overwrite_unit
            and other.first_time <= this.last_time and this.first_time <= other.last_time
    )
)
