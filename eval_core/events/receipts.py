"""events.json: how many events the store held on each day, so that a lost or stale store is noticed."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from eval_core.common.files import replacing
from eval_core.common.sqlfiles import Connection
from eval_core.errors import InputError

FILE = "events.json"


class _Receipt(NamedTuple):
    commits: int
    events_by_day: dict[str, int]


def count_commit(connection: Connection, warehouse: Path) -> None:
    connection.execute("update store set commits = greatest(commits, ?) + 1", [_read(warehouse).commits])


def write(connection: Connection, warehouse: Path) -> None:
    with replacing(warehouse / FILE) as draft:
        draft.write_text(json.dumps({"commits": _commits(connection), "events": _events_by_day(connection)}))


def is_behind(connection: Connection, warehouse: Path) -> bool:
    """Return whether the store is not the one that last committed, but a new one or an older copy."""
    return _commits(connection) < _read(warehouse).commits


def refuse_lost_events(connection: Connection, warehouse: Path) -> None:
    """Raise if a new or restored store, with the log loaded, holds fewer events on any day than the last did."""
    if not is_behind(connection, warehouse):
        return
    now = _events_by_day(connection)
    before = _read(warehouse).events_by_day
    lacking = {day: events - now.get(day, 0) for day, events in before.items() if events > now.get(day, 0)}
    if lacking:
        raise InputError(
            f"{warehouse / 'events.duckdb'} was deleted or replaced by an older copy, and the log now lacks "
            f"{sum(lacking.values()):,} of the events that it held, from {min(lacking)} to {max(lacking)}. "
            f"Restore it or the old log files. To go on without those events, delete {warehouse / FILE}."
        )


def _read(warehouse: Path) -> _Receipt:
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):  # the next commit writes it again
        receipt = json.loads((warehouse / FILE).read_bytes())
        return _Receipt(receipt["commits"], receipt["events"])
    return _Receipt(0, {})


def _commits(connection: Connection) -> int:
    return int(connection.execute("select commits from store").fetchall()[0][0])


def _events_by_day(connection: Connection) -> dict[str, int]:
    query = "select minute::date as day, sum(events)::bigint from part_minutes group by day order by day"
    return {str(day): events for day, events in connection.execute(query).fetchall()}
