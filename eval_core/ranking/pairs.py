"""Sets of items, one set per request."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from eval_core.common.arrays import (
    Bools,
    Indices,
    Ints,
    as_indices,
    grouped,
    ranges,
    starts_of,
    starts_run,
    take_runs,
)
from eval_core.common.loops import loop


def pair_keys(request: Ints, item: Ints) -> Ints:
    """Return one number per pair, which sorts by request and then by item."""
    keys = np.left_shift(request, 32, dtype=np.int64)
    keys += item
    return keys


class Sets(NamedTuple):
    """The items of each group, as loops read them. Group g has the rows from starts[g] up to starts[g + 1]."""

    starts: Ints
    item: Indices

    @classmethod
    def of(cls, group: Ints, item: Ints | Indices, groups: int) -> Self:
        """Gather rows in any order. Those of one group keep their order."""
        return cls(*grouped(group, as_indices(item), groups))

    @property
    def groups(self) -> int:
        return len(self.starts) - 1

    @property
    def counts(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    def group_of_rows(self) -> Ints:
        return np.repeat(np.arange(self.groups, dtype=np.int32), self.counts)

    def of_groups(self, groups: Ints) -> "Sets":
        """Return the sets of these groups, renumbered in the order given."""
        first = self.starts[groups]
        counts = self.starts[groups + 1] - first
        return Sets(np.append(0, np.cumsum(counts)), take_runs(self.item, first, counts))

    def where(self, is_kept: Bools) -> "Sets":
        """Return the same groups with only these rows."""
        return Sets(_kept_before(self.starts, is_kept), self.item.take(np.flatnonzero(is_kept)))

    def count_where(self, is_counted: Bools) -> Ints:
        """Return how many of each group's rows are counted."""
        return np.diff(_kept_before(self.starts, is_counted))


@dataclass(frozen=True)
class Pairs:
    """Distinct pairs of a request's index and an item's code, sorted by request and then by item."""

    request: Ints
    item: Ints
    requests: int

    @classmethod
    def from_keys(cls, sorted_keys: Ints, requests: int) -> Self:
        return cls((sorted_keys >> 32).astype(np.int32), sorted_keys.astype(np.int32), requests)

    @classmethod
    def of(cls, request: Ints, item: Ints, requests: int) -> Self:
        """Return the distinct pairs among rows in any order."""
        keys = pair_keys(request, item)
        keys.sort()
        return cls.from_keys(keys[starts_run(keys)], requests)

    @classmethod
    def none(cls, requests: int) -> Self:
        return cls.from_keys(np.empty(0, dtype=np.int64), requests)

    def __len__(self) -> int:
        return len(self.request)

    @cached_property
    def counts(self) -> Ints:
        """Pairs per request."""
        return np.diff(self.starts)

    @cached_property
    def starts(self) -> Ints:
        """Request r has the rows from starts[r] up to starts[r + 1]."""
        return starts_of(self.request, self.requests)

    @property
    def sets(self) -> Sets:
        return Sets(self.starts, as_indices(self.item))

    @cached_property
    def keys(self) -> Ints:
        return pair_keys(self.request, self.item)

    def rows_of(self, request: Ints, item: Ints) -> Ints:
        """Return which pair each row is, or -1."""
        return _searched(self.sets, request.astype(np.int32, copy=False), item.astype(np.int32, copy=False))

    def holds(self, request: Ints, item: Ints) -> Bools:
        """Return whether each row is one of these pairs."""
        return self.rows_of(request, item) >= 0

    def find(self, request: Ints, item: Ints) -> tuple[Ints, Ints]:
        """Return the rows of the arguments that are among these pairs, in order, and which pair each is."""
        pair = self.rows_of(request, item)
        rows = np.flatnonzero(pair >= 0)
        return rows, pair[rows]

    def __getitem__(self, rows: Ints | Bools) -> "Pairs":
        return Pairs(self.request[rows], self.item[rows], self.requests)

    def of_requests(self, requests: Ints) -> tuple["Pairs", Ints]:
        """Return the pairs of these requests, renumbered in the order given, and the rows they came from."""
        counts = self.counts[requests]
        rows = ranges(self.starts[requests], counts)
        renumbered = np.repeat(np.arange(len(requests), dtype=np.int32), counts)
        return Pairs(renumbered, self.item[rows], len(requests)), rows


@loop
def _kept_before(starts: Ints, is_kept: Bools) -> Ints:
    """Return how many rows are kept before each start."""
    running = np.zeros(len(is_kept) + 1, np.int32)
    kept = 0
    for row in range(len(is_kept)):
        kept += is_kept[row]
        running[row + 1] = kept
    before = np.empty(len(starts), np.int64)
    for group in range(len(starts)):
        before[group] = running[starts[group]]
    return before


@loop
def _searched(pairs: Sets, request_of: Ints, item_of: Ints) -> Ints:
    found = np.empty(len(item_of), np.int64)
    for row in range(len(item_of)):
        request = request_of[row]
        found[row] = search(pairs.item, pairs.starts[request], pairs.starts[request + 1], item_of[row])
    return found


def search(sorted_items: Indices, first: int, end: int, item: int) -> int:
    """Return an item's row among those from `first` up to `end`, or -1. It halves them without a branch."""
    size = end - first
    while size > 1:
        half = size >> 1
        first += half * (sorted_items[np.uint64(first + half)] <= item)
        size -= half
    return first if size and sorted_items[np.uint64(first)] == item else -1
