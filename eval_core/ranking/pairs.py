"""Sets of items, one set per request."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from eval_core.common.arrays import BLOCK_ROWS, Bools, Ints, ranges, starts_of, starts_run

_SLOTS_PER_PAIR = 16  # of the table behind `Pairs.find`
_CROWDED = 255


def pair_keys(request: Ints, item: Ints) -> Ints:
    """One number per pair, which sorts by request and then by item."""
    keys = np.left_shift(request, 32, dtype=np.int64)
    keys += item
    return keys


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

    @cached_property
    def keys(self) -> Ints:
        return pair_keys(self.request, self.item)

    def find(self, request: Ints, item: Ints) -> tuple[Ints, Ints]:
        """The rows of the arguments that are among these pairs, in order, and which pair each is."""
        if not len(self):
            return np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64)
        # Most rows of a list match nothing, and a look-up by the item's low bits tells so at once.
        marks = np.empty(len(request), dtype=np.uint8)
        for first in range(0, len(request), BLOCK_ROWS):
            block = slice(first, first + BLOCK_ROWS)
            self._marks.take(self._slots(request[block], item[block]), out=marks[block], mode="wrap")
        rows = np.flatnonzero(marks != 0)
        request, item, marks = request.take(rows), item.take(rows), marks.take(rows)
        pair = self.starts.take(request) + marks - 1
        crowded = np.flatnonzero(marks == _CROWDED)
        pair[crowded] = np.searchsorted(self.keys, pair_keys(request[crowded], item[crowded].clip(0)))
        # A slot holds only its own request's pairs. Only a search among the crowded can end in another's.
        is_found = self.item.take(pair, mode="clip") == item
        is_found[crowded] &= pair[crowded] < self.starts[request[crowded] + 1]
        found = np.flatnonzero(is_found)
        return rows[found], pair[found]

    def holds(self, request: Ints, item: Ints) -> Bools:
        """Return whether each row is one of these pairs. Rows in order are found quickest."""
        return self.rows_of(request, item) >= 0 if len(self) else np.zeros(len(request), dtype=bool)

    def rows_of(self, request: Ints, item: Ints) -> Ints:
        """Return which pair each row is, or -1. Unlike `find`, it builds no table, and so suits few rows."""
        keys = pair_keys(request, item)
        rows = np.searchsorted(self.keys, keys)
        return np.where(self.keys.take(rows, mode="clip") == keys, rows, -1) if len(self) else rows - 1

    def __getitem__(self, rows: Ints | Bools) -> "Pairs":
        return Pairs(self.request[rows], self.item[rows], self.requests)

    def of_requests(self, requests: Ints) -> tuple["Pairs", Ints]:
        """The pairs of these requests, renumbered in the order given, and the rows they came from."""
        counts = self.counts[requests]
        rows = ranges(self.starts[requests], counts)
        renumbered = np.repeat(np.arange(len(requests), dtype=np.int32), counts)
        return Pairs(renumbered, self.item[rows], len(requests)), rows

    @cached_property
    def _marks(self) -> NDArray[np.uint8]:
        """By slot: 0 if no pair has it, or the number of its one pair among the request's, or else _CROWDED."""
        slots = self._slots(self.request, self.item)
        number = np.minimum(ranges(1, self.counts), _CROWDED).astype(np.uint8)
        marks = np.zeros(self.requests << self._slot_bits, dtype=np.uint8)
        marks[slots] = number
        marks[slots[marks[slots] != number]] = _CROWDED
        return marks

    @cached_property
    def _slot_bits(self) -> int:
        """Each request has a power of two of slots, well above the usual number of pairs."""
        return min(
            (_SLOTS_PER_PAIR * len(self) // self.requests).bit_length(), 30 - self.requests.bit_length()
        )

    def _slots(self, request: Ints, item: Ints) -> Ints:
        slots: Ints = request << self._slot_bits
        slots |= item & ((1 << self._slot_bits) - 1)
        return slots
