"""What is known about a batch of users before any model is asked."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from eval_core.arrays import Floats, Ints, ranges
from eval_core.ids import Vocabulary

# Slots per user in the filter of `Pairs.find`: a power of two, well above the usual number of pairs.
_FILTER_SLOTS = 256


def pair_keys(user: Ints, item: Ints) -> Ints:
    """One number per pair, which sorts by user and then by item."""
    return (user.astype(np.int64) << 32) + item


@dataclass(frozen=True)
class Pairs:
    """Distinct pairs of a user's index and an item's code, sorted by user and then by item."""

    user: Ints
    item: Ints
    users: int

    @classmethod
    def from_keys(cls, sorted_keys: Ints, users: int) -> Self:
        return cls((sorted_keys >> 32).astype(np.int32), sorted_keys.astype(np.int32), users)

    @classmethod
    def none(cls, users: int) -> Self:
        return cls.from_keys(np.empty(0, dtype=np.int64), users)

    def __len__(self) -> int:
        return len(self.user)

    @cached_property
    def counts(self) -> Ints:
        """Pairs per user."""
        return np.bincount(self.user, minlength=self.users)

    @cached_property
    def starts(self) -> Ints:
        """User u has the rows from starts[u] up to starts[u + 1]."""
        return np.concatenate([[0], np.cumsum(self.counts)])

    @cached_property
    def keys(self) -> Ints:
        return pair_keys(self.user, self.item)

    def find(self, user: Ints, item: Ints) -> tuple[Ints, Ints]:
        """The rows of the arguments that are among these pairs, in order, and which pair each is."""
        if not len(self):
            return np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64)
        # Most rows of a list match nothing. A filter on the item's low bits spares them the search.
        maybe = np.flatnonzero(self._filter.take(self._slots(user, item)))
        wanted = pair_keys(user[maybe], item[maybe])
        pair = np.searchsorted(self.keys, wanted)
        found = self.keys.take(pair, mode="clip") == wanted
        return maybe[found], pair[found]

    def of_users(self, users: Ints) -> tuple["Pairs", Ints]:
        """The pairs of these users, renumbered in the order given, and the rows they came from."""
        counts = self.counts[users]
        rows = ranges(self.starts[users], counts)
        renumbered = np.repeat(np.arange(len(users), dtype=np.int32), counts)
        return Pairs(renumbered, self.item[rows], len(users)), rows

    @staticmethod
    def _slots(user: Ints, item: Ints) -> Ints:
        slots = np.multiply(user, _FILTER_SLOTS, dtype=np.int64)
        slots += item & (_FILTER_SLOTS - 1)
        return slots

    @cached_property
    def _filter(self) -> np.ndarray:
        taken = np.zeros(self.users * _FILTER_SLOTS, dtype=bool)
        taken[self._slots(self.user, self.item)] = True
        return taken


@dataclass(frozen=True)
class Catalogue:
    """Every item that has a code.

    Codes below `size` are the catalogue proper: the pool for negatives, baselines and scorers. Higher
    codes are relevant or seen items outside it. The order of codes carries no meaning.
    """

    items: Vocabulary
    size: int
    popularity: Ints  # per code: `popular`'s score, the distinct users of recent history


@dataclass(frozen=True)
class Batch:
    """Some of the users who are scored. Each has a relevant item, and none of those is also seen."""

    user_ids: pl.Series  # a user's index is their position here
    relevant: Pairs
    grade: Floats  # per relevant pair, above 0
    seen: Pairs  # what leaves each user's lists and candidates; empty under `seen = "keep"`
    catalogue: Catalogue

    def __len__(self) -> int:
        return len(self.user_ids)

    def of_users(self, users: Ints) -> "Batch":
        relevant, rows = self.relevant.of_users(users)
        seen, _ = self.seen.of_users(users)
        return Batch(self.user_ids.gather(users), relevant, self.grade[rows], seen, self.catalogue)

    def cut(self, size: int) -> Iterator["Batch"]:
        for first in range(0, len(self), size):
            yield self.of_users(np.arange(first, min(first + size, len(self))))

    def in_catalogue(self, pairs: Pairs) -> Ints:
        """How many of each user's pairs name a catalogue item."""
        return np.bincount(pairs.user[pairs.item < self.catalogue.size], minlength=len(self))

    @cached_property
    def negatives(self) -> Ints:
        """Per user, the items that may be drawn as negatives: the catalogue less relevant and seen."""
        return self.catalogue.size - self.in_catalogue(self.relevant) - self.in_catalogue(self.seen)
