"""Which users and items the store has before a moment, and which of them on each side of a cutoff."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from eval_core.common.arrays import Bools, Indices, Ints, Numbers, as_indices
from eval_core.common.loops import loop
from eval_core.common.sqlfiles import Connection, fetch

_EVENTS = "select user, item, epoch_us(time) as time from coded_events where time < getvariable('read_until')"
_CODES = "select (select coalesce(max(user), 0) + 1 from user_ids), (select coalesce(max(item), 0) + 1 from item_ids)"
NEVER = np.iinfo(np.int64).min // 2


class Census(NamedTuple):
    """Each array has an entry per code of the store."""

    history_events: Ints  # by user
    window_events: Ints
    last_event: Ints  # the time of their last one in the history
    has_history: Bools  # by item
    is_logged: Bools

    @classmethod
    def of(cls, connection: Connection, cutoff: int) -> Self:
        """Count in one scan, up to the connection's variable `read_until`."""
        users, items = fetch(connection, _CODES).row(0)
        # All that an event changes of its user lies together in memory.
        by_user = np.tile([0, 0, NEVER], (users, 1))
        by_item = np.zeros((items, 2), dtype=bool)
        for rows in stream(connection, _EVENTS):
            _count(
                as_indices(rows["user"]),
                as_indices(rows["item"]),
                rows["time"],
                cutoff,
                by_user=by_user,
                by_item=by_item,
            )
        return cls(by_user[:, 0], by_user[:, 1], by_user[:, 2], by_item[:, 0], by_item[:, 0] | by_item[:, 1])


def stream(connection: Connection, query: str, chunk_rows: int | None = None) -> Iterator[dict[str, Numbers]]:
    """Yield a query's rows as arrays, a chunk at a time. A column with nulls is left out.

    Without `chunk_rows`, chunks are small, and no copies.
    """
    for rows in pl.scan_arrow_c_stream(connection.sql(query)).collect_batches(chunk_size=chunk_rows):
        yield {column.name: column.to_numpy() for column in rows if not column.has_nulls()}


@loop
def _count(
    user_of: Indices, item_of: Indices, time_of: Ints, cutoff: int, by_user: Ints, by_item: Bools
) -> None:
    for event in range(len(user_of)):
        user = user_of[event]
        period = np.uint32(time_of[event] >= cutoff)
        by_item[item_of[event], period] = True
        by_user[user, period] += 1
        by_user[user, 2] = max(by_user[user, 2], NEVER if period else time_of[event])
