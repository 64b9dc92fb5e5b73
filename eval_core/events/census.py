"""Which users and items the store has before a moment, and which of them on each side of a cutoff."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from eval_core.common.arrays import Bools, Ints, Numbers
from eval_core.common.loops import loop
from eval_core.common.sqlfiles import Connection, fetch
from eval_core.readers.tables.checked import CHUNK_ROWS

_EVENTS = """
select user, item, time >= getvariable('cutoff') as in_window from coded_events where time < getvariable('read_until')
"""
_CODES = "select (select coalesce(max(user), 0) + 1 from user_ids), (select coalesce(max(item), 0) + 1 from item_ids)"


class Census(NamedTuple):
    """Numbers of events: a row per code of the store, and a column each for the history and the window."""

    by_user: Ints
    by_item: Ints

    @classmethod
    def of(cls, connection: Connection) -> Self:
        """Count in one scan. The connection has the variables `cutoff` and `read_until`."""
        users, items = fetch(connection, _CODES).row(0)
        by_user = np.zeros((users, 2), dtype=np.int32)
        by_item = np.zeros((items, 2), dtype=np.int32)
        for rows in stream(connection, _EVENTS):
            _count(rows["user"], rows["item"], rows["in_window"], by_user=by_user, by_item=by_item)
        return cls(by_user, by_item)


def stream(connection: Connection, query: str) -> Iterator[dict[str, Numbers]]:
    """Yield a query's rows as arrays, a chunk at a time. A column with nulls is left out."""
    for rows in pl.scan_arrow_c_stream(connection.sql(query)).collect_batches(chunk_size=CHUNK_ROWS):
        yield {column.name: column.to_numpy() for column in rows if not column.has_nulls()}


@loop
def _count(user: Ints, item: Ints, in_window: Bools, by_user: Ints, by_item: Ints) -> None:
    for row in range(len(user)):
        by_user[user[row], int(in_window[row])] += 1
        by_item[item[row], int(in_window[row])] += 1
