"""Decide which stored events to keep when a unit of the log, such as a file, is overwritten."""

from collections.abc import Mapping, Sequence

from eval_core.common.sqlfiles import Connection, statement
from eval_core.configuration.log import LogOptions
from eval_core.errors import InputError
from eval_core.events import parts
from eval_core.events.parts import HAS_STORED_ROWS, StoredPart, id_list


def apply_overwrites(
    connection: Connection, old: Sequence[StoredPart], new: Mapping[str, Sequence[int]], log: LogOptions
) -> dict[str, int]:
    """Replace the old parts with the `new` ones of their unit. Returns the events removed from each unit.

    Old events that the new parts lack are kept or removed as `on_overwrite` says, and refused without it.
    """
    if not old:
        return {}
    versions = [(part.id, part.unit, False) for part in old]
    versions += [(part, unit, True) for unit in {part.unit for part in old} for part in new.get(unit, ())]
    ids, units, are_new = map(list, zip(*versions, strict=True))
    connection.execute(
        statement("load/missing_rows", parts=id_list(ids)), {"parts": ids, "units": units, "are_new": are_new}
    )
    missing = connection.execute(
        "select unit, count(*), min(time), max(time) from missing_rows where not is_remainder "
        "group by unit order by unit"
    ).fetchall()
    if missing and not log.on_overwrite:
        unit, events, first, last = missing[0]
        others = f" So have {len(missing) - 1:,} more." if len(missing) > 1 else ""
        is_read_anew = any(part.unit == unit and not part.was_read_with(log) for part in old)
        raise InputError(
            f"{unit} has changed{', as have the settings that read it,' * is_read_anew} and lacks {events:,} of the "
            f"events that it held, from {first} to {last} (UTC).{others} Restore it, or under [log] set "
            'on_overwrite = "append" to keep such events, or "replace" to remove them.'
        )
    if log.on_overwrite == "replace":
        connection.execute("delete from missing_rows where not is_remainder")
    _keep_only_missing_rows(connection, [part.id for part in old])
    return {unit: events for unit, events, _, _ in missing if log.on_overwrite == "replace"}


def _keep_only_missing_rows(connection: Connection, ids: list[int]) -> None:
    kept = {part for (part,) in connection.execute("select distinct part from missing_rows").fetchall()}
    if kept:
        own = f"part in ({id_list(kept)})"
        connection.execute(
            f"delete from event_rows where {own} and rowid not in (select row from missing_rows)"
        )
        # The new version's rows that are no events are counted in place of the old one's.
        connection.execute(f"delete from part_counts where {own} and not {HAS_STORED_ROWS}")
        connection.execute(f"delete from part_markers where {own}")
        connection.execute(f"delete from malformed_rows where {own}")
        connection.execute(
            f"update parts set is_remainder = true, is_partial = true where id in ({id_list(kept)})"
        )
        parts.summarise_again(connection, kept)
        parts.compare_repeats_again(connection)
    parts.drop(connection, set(ids) - kept)
    connection.execute("drop table missing_rows")
