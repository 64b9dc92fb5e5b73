"""The store's record of each loaded part of the log, and of what became of its rows."""

import hashlib
import json
from collections.abc import Collection, Iterable
from dataclasses import astuple, dataclass, fields
from enum import IntEnum
from functools import reduce
from typing import Any

from eval_core.common.sqlfiles import Connection, literal, statement
from eval_core.configuration.log import LogOptions
from eval_core.events.id_sql import ROLES, id_hash
from eval_core.readers.parsing.scans import column_types
from eval_core.readers.sources.remote import is_remote
from eval_core.readers.sources.variables import shown_name


class Fate(IntEnum):
    """What became of a row."""

    EVENT = 0
    WITHOUT_USER = 1
    WITHOUT_ITEM = 2
    FILTERED = 3
    FORGOTTEN = 4
    REPEATED = 5
    FILLER = 6  # an empty row or a repeated header, which is not counted
    BAD_TIME = 7
    BAD_VALUE = 8
    INEXACT_ID = 9


FATE_NUMBERS = {fate.name: str(fate.value) for fate in Fate}
# Malformed rows are counted where they are kept aside.
OUTCOMES = {
    Fate.WITHOUT_USER: "rows_without_user",
    Fate.WITHOUT_ITEM: "rows_without_item",
    Fate.FILTERED: "rows_filtered",
    Fate.FORGOTTEN: "rows_forgotten",
    Fate.REPEATED: "rows_repeated",
    Fate.EVENT: "events",
}
SQL_SETTINGS = ("where", "query")
_HASHED = "sha256:"
_TABLES_BY_PART = (
    "event_rows",
    "part_counts",
    "part_minutes",
    "part_markers",
    "marked_rows",
    "malformed_rows",
)
HAS_STORED_ROWS = "outcome in ('events', 'rows_repeated')"
HAS_REPEATS = "outcome = 'rows_repeated'"


@dataclass(frozen=True)
class StoredPart:
    """A row of the table `parts`, which sql/load/schema.sql describes."""

    id: int
    name: str
    overwrite_unit: str
    content: str
    settings: str
    zone: str | None
    columns: str
    unused: str
    time_format: str
    is_remainder: bool = False
    is_partial: bool = False

    def was_read_with(self, log: LogOptions) -> bool:
        """Return whether it was read with these settings. Spelling out its time format changes nothing."""
        detected = {"time_format": self.time_format}
        stored = with_hashed_sql(detected | json.loads(self.settings))
        given = with_hashed_sql(detected | json.loads(log.reading_settings()))
        return stored == given


_FIELDS = ", ".join(field.name for field in fields(StoredPart))


def with_hashed_sql(settings: dict[str, Any]) -> dict[str, Any]:
    """Return reading settings in a form that can be compared, and that names no user."""
    return settings | {
        key: _HASHED + hashlib.sha256(settings[key].encode()).hexdigest()
        for key in SQL_SETTINGS
        if not settings.get(key, _HASHED).startswith(_HASHED)
    }


def stored_parts(connection: Connection) -> list[StoredPart]:
    """Return every part, in the order of loading."""
    rows = connection.execute(f"select {_FIELDS} from parts order by id").fetchall()
    return [StoredPart(*row) for row in rows]


def record(connection: Connection, parts: Collection[StoredPart]) -> None:
    """Add rows to the table `parts`."""
    if parts:
        columns = [list(column) for column in zip(*map(astuple, parts), strict=True)]
        values = ", ".join(["unnest(?)"] * len(columns))
        connection.execute(f"insert into parts ({_FIELDS}) select {values}", columns)


def hide_secrets_in_names(connection: Connection, log: LogOptions) -> None:
    """Give each part the name that it would get today. An earlier version hid less of a URL."""
    from_urls = [part for part in stored_parts(connection) if is_remote(part.name)]
    for part in from_urls:
        name = reduce(shown_name, log.paths, part.name)
        overwrite_unit = reduce(shown_name, log.paths, part.overwrite_unit)
        if name != part.name or overwrite_unit != part.overwrite_unit:
            connection.execute(
                "update parts set name = ?, overwrite_unit = ? where id = ?", [name, overwrite_unit, part.id]
            )


def ids_where(connection: Connection, condition: str) -> list[int]:
    """Return the parts that have a row of `part_counts` that meets the condition."""
    query = f"select distinct part from part_counts where {condition} order by part"
    return [part for (part,) in connection.execute(query).fetchall()]


def drop(connection: Connection, ids: Collection[int]) -> None:
    """Delete parts with all their rows."""
    if ids:
        for table in _TABLES_BY_PART:
            connection.execute(f"delete from {table} where part in ({id_list(ids)})")
        connection.execute(f"delete from parts where id in ({id_list(ids)})")
        compare_repeats_again(connection)


def compare_repeats_again(connection: Connection) -> None:
    """Have the next load look at every repeat again, since the copy that counted may be gone."""
    repeating = f"select part from part_counts where {HAS_REPEATS}"
    connection.execute(f"update parts set is_compared = false where id in ({repeating})")


def summarise(connection: Connection, rows: str) -> None:
    """Add to the summaries the rows of a query, which have ids, a `part` and a `fate`."""
    outcomes = ", ".join(literal(OUTCOMES[fate]) if fate in OUTCOMES else "null" for fate in Fate)
    connection.execute(statement("load/count_rows", **FATE_NUMBERS, outcomes=f"[{outcomes}]", rows=rows))
    kinds = column_types(connection, f"({rows})")
    hashes = {role: id_hash(f"{role}_id", kinds[f"{role}_id"]) for role in ROLES}
    connection.execute(statement("load/summarise", **FATE_NUMBERS, **hashes, rows=rows))


def summarise_again(connection: Connection, ids: Collection[int]) -> None:
    """Rebuild the summaries of parts. Whatever changes their stored rows must call this."""
    if ids:
        which = f"part in ({id_list(ids)})"
        connection.execute(f"delete from part_counts where {which} and {HAS_STORED_ROWS}")
        connection.execute(f"delete from part_minutes where {which}")
        fate = f"if(is_repeat, {Fate.REPEATED}, {Fate.EVENT})"
        summarise(connection, f"select *, {fate} as fate from named_rows where {which}")


def counts(connection: Connection, which: str = "true") -> dict[str, int]:
    """Return the rows by outcome, of the parts that meet a condition. `rows_read` is the sum of the others."""
    query = f"select outcome, sum(rows)::bigint from part_counts where {which} group by outcome"
    found = dict(connection.execute(query).fetchall())
    [(malformed,)] = connection.execute(f"select count(*) from malformed_rows where {which}").fetchall()
    rows = {"rows_malformed": malformed} | {outcome: found.get(outcome, 0) for outcome in OUTCOMES.values()}
    return {"rows_read": sum(rows.values()), **rows}


def markers(connection: Connection) -> dict[str, dict[str, int]]:
    """Return, by role, the rows that held each marker in place of an id, commonest first."""
    query = "select role, marker, sum(rows)::bigint as rows from part_markers group by all order by rows desc, 1, 2"
    by_role: dict[str, dict[str, int]] = {}
    for role, marker, rows in connection.execute(query).fetchall():
        by_role.setdefault(role, {})[marker] = rows
    return by_role


def id_list(ids: Iterable[int]) -> str:
    """Return SQL for the inside of `in (…)`. Constants let DuckDB skip the other parts' blocks."""
    return ", ".join(map(str, ids)) or "null"
