"""Decide which stored events to keep when a file, a folder or a table of the log is overwritten."""

from collections.abc import Mapping, Sequence

from eval_core.common.plurals import counted
from eval_core.common.sqlfiles import Connection, statement
from eval_core.configuration.log import LogOptions
from eval_core.errors import InputError
from eval_core.events import parts
from eval_core.events.parts import HAS_STORED_ROWS, StoredPart, id_list


def apply_overwrites(
    connection: Connection, old: Sequence[StoredPart], new: Mapping[str, Sequence[int]], log: LogOptions
) -> dict[str, int]:
    """Replace the old parts with the `new` ones of their overwrite unit. Returns the events removed from each.

    Old events that the new parts lack are kept or removed as `on_overwrite` says, and refused without it.
    """
    if not old:
        return {}
    _find_missing_rows(connection, old, new)
    missing = connection.execute(
        "select overwrite_unit, count(*), min(time), max(time) from missing_rows where not is_remainder "
        "group by overwrite_unit order by overwrite_unit"
    ).fetchall()
    if missing and not log.on_overwrite:
        name, events, first, last = missing[0]
        others = f" The same holds for {counted(len(missing) - 1, 'other path')}." if len(missing) > 1 else ""
        is_read_anew = any(part.overwrite_unit == name and not part.was_read_with(log) for part in old)
        settings = ", as have the settings that read it," if is_read_anew else ""
        raise InputError(
            f"{name} has changed{settings} and lacks {events:,} of the "
            f"events that it held, from {first} to {last} (UTC).{others} Restore it, or under [log] set "
            'on_overwrite = "append" to keep such events, or "replace" to remove them.'
        )
    removed = {}
    if log.on_overwrite == "replace":
        connection.execute("delete from missing_rows where not is_remainder")
        removed = {name: events for name, events, _, _ in missing}
    _keep_only_missing_rows(connection, [part.id for part in old])
    return removed


def _find_missing_rows(
    connection: Connection, old: Sequence[StoredPart], new: Mapping[str, Sequence[int]]
) -> None:
    """Create the table `missing_rows`, with the events of old parts that the new ones lack."""
    versions = [(part.id, part.overwrite_unit, False) for part in old]
    for overwrite_unit in {part.overwrite_unit for part in old}:
        versions += [(part, overwrite_unit, True) for part in new.get(overwrite_unit, ())]
    ids, overwrite_units, are_new = map(list, zip(*versions, strict=True))
    parameters = {"parts": ids, "overwrite_units": overwrite_units, "are_new": are_new}
    connection.execute(statement("load/missing_rows", parts=id_list(ids)), parameters)


def _keep_only_missing_rows(connection: Connection, ids: list[int]) -> None:
    kept = {part for (part,) in connection.execute("select distinct part from missing_rows").fetchall()}
    if kept:
        which = f"part in ({id_list(kept)})"
        connection.execute(
            f"delete from event_rows where {which} and rowid not in (select row from missing_rows)"
        )
        # The new version's rows that are no events are counted in place of the old one's.
        connection.execute(f"delete from part_counts where {which} and not {HAS_STORED_ROWS}")
        for table in ("part_markers", "marked_rows", "malformed_rows"):
            connection.execute(f"delete from {table} where {which}")
        connection.execute(
            f"update parts set is_remainder = true, is_partial = true where id in ({id_list(kept)})"
        )
        parts.summarise_again(connection, kept)
        parts.compare_repeats_again(connection)
    parts.drop(connection, set(ids) - kept)
    connection.execute("drop table missing_rows")
