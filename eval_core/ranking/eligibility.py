"""Eligibility: which items may be shown, to whom and when.

A **scope** is whom some rows of the table speak of, such as one country, or everyone. An **audience** is the users
who fall in the same scopes. Rows are stored once, however many requests they bear on.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from eval_core.common.arrays import Bools, Indices, Ints, as_indices, grouped, looked_up, order_within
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
        """Return the periods sorted by key and start. Periods of one key that meet or overlap become one."""
        order = as_indices(order_within(self.key, self.start))
        key, start, end = (looked_up(column.astype(np.int64, copy=False), order) for column in self)
        count = _merge(key=key, start=start, end=end)
        return Periods(key[:count], start[:count], end[:count])


@loop
def _merge(key: Ints, start: Ints, end: Ints) -> int:
    """Merge sorted rows into the first ones, and return how many those are."""
    count = 0
    for row in range(len(key)):
        if count and key[row] == key[count - 1] and start[row] <= end[count - 1]:
            end[count - 1] = max(end[count - 1], end[row])
        else:
            key[count] = key[row]
            start[count] = start[row]
            end[count] = end[row]
            count += 1
    return count


class Allowed(NamedTuple):
    """The table as loops read it. It numbers the items in its own way, and has a row for each of their periods."""

    items: Sets  # by scope, in order
    start: Ints  # per row of `items`
    end: Ints

    @classmethod
    def of(cls, periods: Periods, scopes: int, items: int) -> "Allowed":
        """Take merged periods whose key is scope × items + item."""
        starts = np.searchsorted(periods.key, np.arange(scopes + 1) * items)
        item = periods.key - np.repeat(np.arange(scopes) * items, np.diff(starts))
        return cls(Sets(starts, as_indices(item)), periods.start, periods.end)


@dataclass(frozen=True)
class Eligibility:
    allowed: Allowed
    code_of_item: Ints  # by the table's number of an item, its code in the catalogue
    scopes: Sets  # by audience
    users: Vocabulary  # all who may have a request
    audience_of_user: Ints

    def audiences(self, user_ids: pl.Series) -> Ints:
        return self.audience_of_user.take(self.users.encode(user_ids))

    def allows(self, audience: Ints, time: Ints, code: Ints) -> Bools:
        """Return whether each row's item may be shown to its audience at its time."""
        # One audience's rows of the table stay in the processor's cache.
        _, order = grouped(audience, np.arange(len(audience), dtype=np.uint32), self.scopes.groups)
        time = time.astype(np.int64, copy=False)
        return _are_allowed(self.allowed, self.scopes, order, audience, time, self._numbered(code))

    def matrix(self, audience: Ints, time: Ints, code: Ints) -> Bools:
        """Return whether each of some requests, by row, may be shown each of some items, by column."""
        expect_steps(len(audience) * len(code))
        time = time.astype(np.int64, copy=False)
        return _allowed_cells(self.allowed, self.scopes, audience, time, self._numbered(code))

    def during(self, audience: int, first: int, last: int, codes: int) -> tuple[Bools, Periods]:
        """Return which items are eligible from the first moment through the last, and the periods of the others."""
        allowed = self.allowed
        scopes = self.scopes.of_groups(np.array([audience])).item
        is_steady, rows = _steady_items(allowed, scopes, self.code_of_item, first, last, codes)
        code = self.code_of_item[allowed.items.item[rows]]
        rows = rows[~is_steady[code]]
        return is_steady, Periods(code[~is_steady[code]], allowed.start[rows], allowed.end[rows])

    def _numbered(self, code: Ints) -> Ints:
        """Return the table's number of each item, or one that no row has."""
        items = len(self.code_of_item)
        number_of = np.full(max(code.max(initial=0), self.code_of_item.max()) + 1, items, dtype=np.int32)
        number_of[self.code_of_item] = np.arange(items)
        return looked_up(number_of, code)


@loop
def _are_allowed(
    allowed: Allowed, scopes: Sets, order: Indices, audience: Ints, time: Ints, item: Ints
) -> Bools:
    answers = np.empty(len(item), np.bool_)
    for row in order:
        answers[row] = _is_allowed(allowed, scopes, audience[row], time[row], item[row])
    return answers


@loop
def _allowed_cells(allowed: Allowed, scopes: Sets, audience: Ints, time: Ints, item: Ints) -> Bools:
    answers = np.empty((len(audience), len(item)), np.bool_)
    for row in range(len(audience)):
        for column in range(len(item)):
            answers[row, column] = _is_allowed(allowed, scopes, audience[row], time[row], item[column])
    return answers


def _is_allowed(allowed: Allowed, scopes: Sets, audience: int, time: int, item: int) -> bool:
    items, start, end = allowed
    for member in range(scopes.starts[audience], scopes.starts[audience + 1]):
        first = items.starts[scopes.item[member]]
        row = search(items.item, first, items.starts[scopes.item[member] + 1], item)  # its latest period
        while row >= first and items.item[row] == item and time < end[row]:
            if start[row] <= time:
                return True
            row -= 1
    return False


@loop
def _steady_items(
    allowed: Allowed, scopes: Indices, code_of_item: Ints, first: int, last: int, codes: int
) -> tuple[Bools, Ints]:
    """Return which codes one row allows all that time, and the rows that allow an item for a part of it."""
    items, start, end = allowed
    room = 1
    for scope in scopes:
        room += items.starts[scope + 1] - items.starts[scope]
    is_steady = np.zeros(codes, np.bool_)
    partial_rows = np.empty(room, np.int64)
    found = 0
    for scope in scopes:
        for row in range(items.starts[scope], items.starts[scope + 1]):
            at = np.uint64(row)
            covers = (start[at] <= first) & (end[at] > last)
            touches = (start[at] <= last) & (end[at] > first)
            is_steady[np.uint32(code_of_item[items.item[at]])] |= covers
            partial_rows[np.uint64(found)] = row
            found += touches != covers
    return is_steady, partial_rows[:found]
