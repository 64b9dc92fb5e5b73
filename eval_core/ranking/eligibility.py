"""Eligibility: which items may be shown, to whom and when.

A **scope** is whom some rows of the table speak of, such as one country, or everyone. An **audience** is the users
who fall in the same scopes. Rows are stored once, however many requests they bear on.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from eval_core.common.arrays import Bools, Indices, Ints, as_indices, order_within, starts_of
from eval_core.common.ids import Vocabulary
from eval_core.common.loops import expect_steps, loop
from eval_core.ranking.pairs import Sets, search

# The ends of a period that has none, in microseconds since 1970.
EARLIEST, LATEST = -(1 << 62), 1 << 62


class Periods(NamedTuple):
    """Each row holds from `start` up to, but not including, `end`."""

    key: Ints
    start: Ints
    end: Ints

    def merged(self) -> "Periods":
        """Return them by key and start, with those of one key that meet or overlap as one."""
        columns = (column.astype(np.int64, copy=False) for column in self)
        return Periods(*_merge(Periods(*columns), as_indices(order_within(self.key, self.start))))


@loop
def _merge(periods: Periods, order: Indices) -> tuple[Ints, Ints, Ints]:
    key = np.empty(len(order), np.int64)
    start = np.empty(len(order), np.int64)
    end = np.empty(len(order), np.int64)
    count = 0
    for row in order:
        if count and periods.key[row] == key[count - 1] and periods.start[row] <= end[count - 1]:
            end[count - 1] = max(end[count - 1], periods.end[row])
        else:
            key[count] = periods.key[row]
            start[count] = periods.start[row]
            end[count] = periods.end[row]
            count += 1
    return key[:count].copy(), start[:count].copy(), end[:count].copy()


class Allowed(NamedTuple):
    """The table as loops read it. An item has a row for each of its periods."""

    scopes: Sets  # by audience
    items: Sets  # by scope, in the order of their codes
    start: Ints  # per row of `items`
    end: Ints


@dataclass(frozen=True)
class Eligibility:
    allowed: Allowed
    users: Vocabulary  # all who may have a request
    audience_of_user: Ints

    @classmethod
    def of(
        cls, scope: Ints, by_item: Periods, scopes: Sets, users: Vocabulary, audience_of_user: Ints
    ) -> Self:
        """Take rows in any order: the scope of each, and its period with the item's code as the key."""
        codes = int(by_item.key.max(initial=0)) + 1
        rows = by_item._replace(key=scope.astype(np.int64) * codes + by_item.key).merged()
        scope, item = np.divmod(rows.key, codes)
        scope_count = int(max(scope.max(initial=0), scopes.item.max(initial=0))) + 1
        items = Sets(starts_of(scope, scope_count), as_indices(item))
        return cls(Allowed(scopes, items, rows.start, rows.end), users, audience_of_user)

    def audiences(self, user_ids: pl.Series) -> Ints:
        return self.audience_of_user.take(self.users.encode(user_ids))

    def allows(self, audience: Ints, time: Ints, item: Ints) -> Bools:
        """Return whether each row's item may be shown to its audience at its time."""
        return _are_allowed(self.allowed, audience, time.astype(np.int64, copy=False), as_indices(item))

    def during(self, audience: int, first: int, last: int, codes: int) -> tuple[Bools, Periods]:
        """Return which items are eligible from the first moment through the last, and the periods of the others."""
        allowed = self.allowed
        is_steady, rows = _steady_items(allowed, audience, first, last, codes)
        item = allowed.items.item[rows].view(np.int32)
        rows = rows[~is_steady[item]]
        return is_steady, Periods(item[~is_steady[item]], allowed.start[rows], allowed.end[rows])

    def matrix(self, audience: Ints, time: Ints, item: Ints) -> Bools:
        """Return whether each of some requests, by row, may be shown each of some items, by column."""
        expect_steps(len(audience) * len(item))
        return _allowed_cells(self.allowed, audience, time.astype(np.int64, copy=False), as_indices(item))


@loop
def _are_allowed(allowed: Allowed, audience: Ints, time: Ints, item: Indices) -> Bools:
    answers = np.empty(len(item), np.bool_)
    for row in range(len(item)):
        answers[row] = _is_allowed(allowed, audience[row], time[row], item[row])
    return answers


@loop
def _allowed_cells(allowed: Allowed, audience: Ints, time: Ints, item: Indices) -> Bools:
    answers = np.empty((len(audience), len(item)), np.bool_)
    for row in range(len(audience)):
        for column in range(len(item)):
            answers[row, column] = _is_allowed(allowed, audience[row], time[row], item[column])
    return answers


def _is_allowed(allowed: Allowed, audience: int, time: int, item: int) -> bool:
    scopes, items, start, end = allowed
    for member in range(scopes.starts[audience], scopes.starts[audience + 1]):
        first = items.starts[scopes.item[member]]
        row = search(items.item, first, items.starts[scopes.item[member] + 1], item)  # its latest period
        while row >= first and items.item[row] == item and time < end[row]:
            if start[row] <= time:
                return True
            row -= 1
    return False


@loop
def _steady_items(allowed: Allowed, audience: int, first: int, last: int, codes: int) -> tuple[Bools, Ints]:
    """Return which items one row allows all that time, and the rows that allow an item for a part of it."""
    scopes, items, start, end = allowed
    of_audience = scopes.item[scopes.starts[audience] : scopes.starts[audience + 1]]
    room = 1
    for scope in of_audience:
        room += items.starts[scope + 1] - items.starts[scope]
    is_steady = np.zeros(codes, np.bool_)
    partial_rows = np.empty(room, np.int64)
    found = 0
    for scope in of_audience:
        for row in range(items.starts[scope], items.starts[scope + 1]):
            covers = (start[row] <= first) & (end[row] > last)
            touches = (start[row] <= last) & (end[row] > first)
            is_steady[items.item[row]] |= covers
            partial_rows[found] = row
            found += touches != covers
    return is_steady, partial_rows[:found]
