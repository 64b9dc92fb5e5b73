"""Top-k lists, in codes and in order."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from eval_core.common.arrays import Indices, Ints, Numbers, as_indices, looked_up, order_within, ranges, runs
from eval_core.common.loops import loop

_SHORT = 32  # Up to this length, comparing every two rows of a list is quicker than sorting.


def best_first(score: Numbers) -> Numbers:
    """Return scores as an order in which lower is better, with no loss of precision."""
    return -score if score.dtype.kind == "f" else ~score


class Spans(NamedTuple):
    """Where each of some lists lies among the rows."""

    first: Ints
    length: Ints

    def of_keys(self, keys: Ints) -> "Spans":
        return Spans(self.first.take(keys), self.length.take(keys))

    def rows(self) -> Ints:
        """Return the rows of all the lists, one list after another."""
        return ranges(self.first, self.length)


@dataclass(frozen=True)
class Lists:
    """A list for each of some keys, such as the users of a batch. Each list's rows are together, best first."""

    spans: Spans  # by key
    item: Ints
    # Per row: the slots above it. Rows that tie have the same, and a gap skips some. None stands for 0, 1, 2…
    above: Ints | None = None
    longest_tie: int = 1
    score_order: Numbers | None = None  # per row, where the model gave scores: `best_first` of those

    @classmethod
    def of(
        cls, keys: int, key: Ints, lengths: Ints | None, item: Ints, order: Numbers | None, *, ranked: bool
    ) -> Self:
        """Sort out rows in any order. With `lengths`, `key` has an entry for each run of so many rows.

        In `order`, lower is better and equal values tie. With `ranked` it is the position as served, from 0,
        and gaps stay gaps. None says that each run is in order.
        """
        if lengths is None:
            first_rows, lengths = runs(key)
            key = key[first_rows]
        spans = Spans(np.zeros(keys, dtype=np.int64), np.bincount(key, lengths, keys).astype(np.int64))
        spans.first[key] = np.cumsum(lengths) - lengths
        has_one_run_each = np.count_nonzero(spans.length) == len(key)
        if order is None:
            if has_one_run_each:
                return cls(spans, item)
            order = ranges(0, lengths, np.int32)
        if not (has_one_run_each and _are_in_order(spans, order)):
            rows: Ints | Indices
            if has_one_run_each and lengths.max() <= _SHORT:
                rows = _order_of_short(spans, order)
            else:
                rows = order_within(np.repeat(key, lengths), order)
                spans = Spans(np.cumsum(spans.length) - spans.length, spans.length)
            rows = as_indices(rows)
            item = looked_up(item, rows)
            order = looked_up(order, rows)
        above, longest_tie = _slots_above(spans, order, ranked)
        return cls(spans, item, above, longest_tie, None if ranked else order)

    @cached_property
    def scores(self) -> Numbers | None:
        """The model's scores. `best_first` undoes itself."""
        return None if self.score_order is None else best_first(self.score_order)

    def slots_above(self, rows: Ints, first: Ints) -> Ints:
        """Return the slots above these rows, given the first row of each one's list."""
        return rows - first if self.above is None else self.above[rows]


@loop
def _are_in_order(spans: Spans, order: Numbers) -> bool:
    for key in range(len(spans.first)):
        for row in range(spans.first[key] + 1, spans.first[key] + spans.length[key]):
            if order[row] < order[row - 1]:
                return False
    return True


@loop
def _order_of_short(spans: Spans, order: Numbers) -> Indices:
    """Return the rows that sort each list where it lies. A row's place is the number of rows that beat it."""
    rows = np.empty(len(order), np.uint32)
    tied = np.zeros(_SHORT, np.int64)  # by place: the rows that it has so far
    for key in range(len(spans.first)):
        first = spans.first[key]
        end = first + spans.length[key]
        tied[:] = 0
        for row in range(first, end):
            place = 0
            for other in range(first, end):
                place += order[np.uint64(other)] < order[np.uint64(row)]
            rows[np.uint64(first + place + tied[place])] = row
            tied[place] += 1
    return rows


@loop
def _slots_above(spans: Spans, order: Numbers, is_rank: bool) -> tuple[Ints, int]:
    """Return the slots above each row, and the longest tie. A long tie pushes later ranks down."""
    above = np.empty(len(order), np.int32)
    longest_tie = 1
    for key in range(len(spans.first)):
        first = spans.first[key]
        slots = 0  # above the tie
        tied = 0
        for row in range(first, first + spans.length[key]):
            if row == first or order[row] != order[row - 1]:
                slots += tied
                tied = 0
                if is_rank:
                    slots = max(slots, int(order[row]))
            above[row] = slots
            tied += 1
            longest_tie = max(longest_tie, tied)
    return above, longest_tie
