"""The store's record of each loaded file, and of what became of its rows."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from datetime import datetime
from enum import IntEnum

from eval_core.common.sqlfiles import Connection, literal, statement
from eval_core.readers.parsing import spelling


class Fate(IntEnum):
    """What became of a row. The numbers are stored."""

    EVENT = 0
    WITHOUT_USER = 1
    WITHOUT_ITEM = 2
    FILTERED = 3
    FORGOTTEN = 4
    FILLER = 5  # an empty row or a repeated header, which is not counted
    BAD_TIME = 6
    BAD_VALUE = 7
    INEXACT_ID = 8


FATE_NUMBERS = {fate.name: str(fate.value) for fate in Fate}
# Malformed rows are counted where they are kept aside.
OUTCOMES = {
    Fate.WITHOUT_USER: "rows_without_user",
    Fate.WITHOUT_ITEM: "rows_without_item",
    Fate.FILTERED: "rows_filtered",
    Fate.FORGOTTEN: "rows_forgotten",
    Fate.EVENT: "events",
}
MISSING_IDS = f"({', '.join(map(literal, spelling.MISSING))})"


@dataclass(frozen=True)
class StoredFile:
    """A row of the table `files`."""

    id: int
    path: str
    content: str
    settings: str
    zone: str | None
    columns: str
    unused: str
    time_format: str
    first_time: datetime | None
    last_time: datetime | None
    overwritten: bool = False


@dataclass(frozen=True)
class Tally:
    rows: dict[Fate, int]
    first_time: datetime | None
    last_time: datetime | None
    untidy: list[str]  # id columns that may hold 42.0 or NA


_FIELDS = ", ".join(field.name for field in fields(StoredFile))


def stored_files(connection: Connection) -> list[StoredFile]:
    return [
        StoredFile(*row) for row in connection.execute(f"select {_FIELDS} from files order by id").fetchall()
    ]


def record(connection: Connection, file: StoredFile) -> None:
    values = astuple(file)
    connection.execute(f"insert into files ({_FIELDS}) values ({', '.join('?' * len(values))})", values)


def drop(connection: Connection, file_id: int) -> None:
    for table in ("log_rows", "file_counts", "file_minutes", "malformed_rows"):
        connection.execute(f"delete from {table} where file_id = ?", [file_id])
    connection.execute("delete from files where id = ?", [file_id])


def recount(connection: Connection, file_id: int) -> Tally:
    """Count a file's rows afresh. Whatever changes them must call this."""
    hints = {f"untidy_{role}": _may_be_untidy(f"{role}_id") for role in ("user", "item")}
    groups = connection.execute(
        statement("load/tally", **FATE_NUMBERS, **hints), {"file_id": file_id}
    ).fetchall()
    rows = {Fate(group[0]): group[1] for group in groups}
    counted = {OUTCOMES[fate]: count for fate, count in rows.items() if fate in OUTCOMES}
    connection.execute("delete from file_counts where file_id = ?", [file_id])
    connection.execute("delete from file_minutes where file_id = ?", [file_id])
    connection.execute("update files set summarised = false where id = ?", [file_id])
    connection.execute(
        "insert into file_counts select ?, unnest(?::varchar[]), unnest(?::bigint[])",
        [file_id, list(counted), list(counted.values())],
    )
    times = [time for group in groups for time in group[2:4] if time is not None]
    untidy = [column for at, column in ((4, "user_id"), (5, "item_id")) if any(group[at] for group in groups)]
    return Tally(rows, min(times, default=None), max(times, default=None), untidy)


def counts(connection: Connection) -> dict[str, int]:
    """Over the whole store. `rows_read` is the sum of the others."""
    found = dict(
        connection.execute("select outcome, sum(rows)::bigint from file_counts group by 1").fetchall()
    )
    [(malformed,)] = connection.execute("select count(*) from malformed_rows").fetchall()
    parts = {"rows_malformed": malformed} | {outcome: found.get(outcome, 0) for outcome in OUTCOMES.values()}
    return {"rows_read": sum(parts.values()), **parts}


def id_list(file_ids: Iterable[int]) -> str:
    """SQL for the inside of `in (…)`. Constants let DuckDB skip the other files' blocks."""
    return ", ".join(map(str, file_ids))


def _may_be_untidy(column: str) -> str:
    # Each spelling of a missing id is short and does not start with a digit, which is quick to see.
    missing = f"case when strlen({column}) <= 4 and {column} not between '0' and ':' then {column} in {MISSING_IDS} end"
    return f"contains({column}, '.0') or {missing}"
