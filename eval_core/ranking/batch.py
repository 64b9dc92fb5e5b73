"""What is known about a batch of requests before any model is asked."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from eval_core.common.arrays import BLOCK_ROWS, Floats, Ints, ranges, starts_of
from eval_core.common.hashes import Bits, hash_ids
from eval_core.common.ids import Vocabulary

# The table behind `Pairs.find`: a power of two of slots per request, well above the usual number of pairs.
_SLOTS_PER_REQUEST = 256
_CROWDED = 255


def pair_keys(request: Ints, item: Ints) -> Ints:
    """One number per pair, which sorts by request and then by item."""
    return (request.astype(np.int64) << 32) + item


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
        """User u has the rows from starts[u] up to starts[u + 1]."""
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
            self._marks.take(_slots(request[block], item[block]), out=marks[block], mode="clip")
        rows = np.flatnonzero(marks != 0)
        request, item, marks = request[rows], item[rows], marks[rows]
        pair = self.starts[request] + marks - 1
        crowded = np.flatnonzero(marks == _CROWDED)
        pair[crowded] = np.searchsorted(self.keys, pair_keys(request[crowded], item[crowded].clip(0)))
        found = np.flatnonzero(
            (self.item.take(pair, mode="clip") == item) & (pair < self.starts[request + 1])
        )
        return rows[found], pair[found]

    def of_requests(self, requests: Ints) -> tuple["Pairs", Ints]:
        """The pairs of these requests, renumbered in the order given, and the rows they came from."""
        counts = self.counts[requests]
        rows = ranges(self.starts[requests], counts)
        renumbered = np.repeat(np.arange(len(requests), dtype=np.int32), counts)
        return Pairs(renumbered, self.item[rows], len(requests)), rows

    @cached_property
    def _marks(self) -> NDArray[np.uint8]:
        """By slot: 0 if no pair has it, or the number of its one pair among the request's, or else _CROWDED."""
        slots = _slots(self.request, self.item)
        number = np.minimum(ranges(1, self.counts), _CROWDED).astype(np.uint8)
        marks = np.zeros(self.requests * _SLOTS_PER_REQUEST, dtype=np.uint8)
        marks[slots] = number
        marks[slots[marks[slots] != number]] = _CROWDED
        return marks


def _slots(request: Ints, item: Ints) -> Ints:
    slots = np.multiply(request, _SLOTS_PER_REQUEST, dtype=np.int64)
    slots += item & (_SLOTS_PER_REQUEST - 1)
    return slots


@dataclass(frozen=True)
class Catalogue:
    """Every item that has a code.

    Codes below `size` are the catalogue proper: the pool for negatives, baselines and scorers. Higher
    codes are relevant or seen items outside it. The order of codes carries no meaning.
    """

    items: Vocabulary
    size: int
    popularity: Ints  # per code: `popular`'s score, the distinct users of recent history

    @cached_property
    def id_hashes(self) -> Bits:
        return hash_ids(self.items.ids)


@dataclass(frozen=True)
class Batch:
    """Some of the requests who are scored. Each has a relevant item, and none of those is also seen."""

    user_ids: pl.Series  # a request's index is their position here
    relevant: Pairs
    grade: Floats  # per relevant pair, above 0
    seen: Pairs  # what leaves each request's lists and candidates; empty under `seen = "keep"`
    catalogue: Catalogue

    def __len__(self) -> int:
        return len(self.user_ids)

    def of_requests(self, requests: Ints) -> "Batch":
        relevant, rows = self.relevant.of_requests(requests)
        seen, _ = self.seen.of_requests(requests)
        return Batch(self.user_ids.gather(requests), relevant, self.grade[rows], seen, self.catalogue)

    def cut(self, size: int) -> Iterator["Batch"]:
        for first in range(0, len(self), size):
            yield self.of_requests(np.arange(first, min(first + size, len(self))))

    def in_catalogue(self, pairs: Pairs) -> Ints:
        """How many of each request's pairs name a catalogue item."""
        return np.bincount(pairs.request[pairs.item < self.catalogue.size], minlength=len(self))

    @cached_property
    def negatives(self) -> Ints:
        """Per request, the items that may be drawn as negatives: the catalogue less relevant and seen."""
        return self.catalogue.size - self.in_catalogue(self.relevant) - self.in_catalogue(self.seen)
