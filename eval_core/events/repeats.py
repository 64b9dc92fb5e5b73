"""Count an event once where two files hold it, or where two rows have its id."""

from collections.abc import Collection
from datetime import datetime

from eval_core.common.plurals import counted
from eval_core.common.sqlfiles import Connection, statement
from eval_core.configuration.log import LogOptions
from eval_core.errors import InputError
from eval_core.events import parts
from eval_core.events.parts import HAS_REPEATS, HAS_STORED_ROWS, id_list


def mark_repeats(connection: Connection, log: LogOptions) -> None:
    """Bring `is_repeat` up to date for the events of parts that are new, or whose counted copies may be gone."""
    repeating = parts.ids_where(connection, HAS_REPEATS)
    if log.duplicates == "keep":
        connection.execute(f"update event_rows set is_repeat = false where part in ({id_list(repeating)})")
        connection.execute("update parts set is_compared = false where is_compared")
        parts.summarise_again(connection, repeating)
        return
    has_id = bool(log.columns.get("id"))
    query = statement("load/parts_to_compare", has_stored_rows=HAS_STORED_ROWS, repeating=id_list(repeating))
    due = connection.execute(query, {"has_id": has_id}).fetchall()
    if due:
        ids, firsts, lasts = zip(*due, strict=True)
        first = datetime.min if has_id else min(firsts)  # noqa: DTZ901
        last = datetime.max if has_id else max(lasts)  # noqa: DTZ901
        query = statement("load/find_repeats", parts=id_list(ids))
        connection.execute(query, {"first_time": first, "last_time": last})
        changed = [
            part for (part,) in connection.execute("select distinct part from wrongly_marked").fetchall()
        ]
        connection.execute(
            f"update event_rows set is_repeat = not is_repeat where part in ({id_list(changed)}) "
            "and rowid in (select row from wrongly_marked); drop table wrongly_marked"
        )
        parts.summarise_again(connection, changed)
    connection.execute("update parts set is_compared = true where not is_compared")


def refuse_repeats(connection: Connection) -> None:
    """Raise if two files hold the same event, and no id says whether it happened once or twice."""
    repeating = parts.ids_where(connection, HAS_REPEATS)
    if not repeating:
        return
    pairs = connection.execute(statement("load/repeated_parts", parts=id_list(repeating))).fetchall()
    if pairs:
        [(first, second, events, time)] = pairs
        raise InputError(
            f"{second} repeats {counted(events, 'event')} of {first}, starting at {time} (UTC). That matters, "
            'since a rule of relevance or of an outcome adds events up. Under [log], set duplicates = "drop" if '
            'such rows are one event or "keep" if they are two, or name the column that tells them apart: '
            'columns = { id = "..." }.'
        )


def drop_repeats(connection: Connection, gone: Collection[int]) -> None:
    """Delete the repeats of parts that are gone, or a nightly export of the whole log would pile up."""
    if ids := set(gone) & set(parts.ids_where(connection, HAS_REPEATS)):
        [(deleted,)] = connection.execute(statement("load/drop_repeats", parts=id_list(ids))).fetchall()
        if deleted:
            connection.execute(f"update parts set is_partial = true where id in ({id_list(ids)})")
            parts.summarise_again(connection, ids)
            parts.drop(connection, ids - set(parts.ids_where(connection, HAS_STORED_ROWS)))
