"""What a task is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from eval_core.common.arrays import Bools, Floats, Ints, order_within, stable_order, starts_run
from eval_core.common.loops import loop
from eval_core.ranking.batch import Batch, Catalogue

DAY = 86_400_000_000  # Times are in microseconds since 1970.
SMALL_SHARE = 1 / 3  # Results on fewer of the users say little about the rest.

Derived = TypeVar("Derived")


@dataclass(frozen=True)
class Rows:
    """Columns of one length. Users and items are codes."""

    user: Ints
    item: Ints

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        return replace(self, **{name: column[rows] for name, column in self.columns.items()})

    @property
    def columns(self) -> dict[str, Any]:
        """The columns that are present, by name."""
        return {name: column for name, column in vars(self).items() if column is not None}


@dataclass(frozen=True)
class Events(Rows):
    time: Ints | None = None
    makes_seen: Bools | None = None  # None where every event does
    session: Ints | None = None  # tells a user's sessions apart
    kind: Ints | None = None  # tells kinds of event apart


@dataclass(frozen=True)
class Graded(Rows):
    """The window's pairs of a user and an item, each with its grade on one occasion. 0 is not relevant."""

    grade: Floats = field(kw_only=True)
    occasion: Ints | None = None  # tells a user's steps, baskets or given requests apart
    time: Ints | None = None  # of the pair's first event
    position: Ints | None = None  # at which it was shown

    def merged(self) -> "Graded":
        """Return a row per user, occasion and item, in that order, with its highest grade and its first time."""
        occasion = self.user if self.occasion is None else self.occasion.astype(np.int64, copy=False)
        if _are_distinct_and_in_order(self.user, occasion, self.item):
            return self
        if self.occasion is not None:
            occasion = np.empty(len(self), dtype=np.int32)
            order = order_within(self.user, self.occasion)
            occasion[order] = np.cumsum(starts_run(self.user.take(order), self.occasion.take(order)))
        order = stable_order(occasion, self.item)
        is_first = starts_run(occasion.take(order), self.item.take(order))
        rows = self[order[is_first]]
        if len(rows) == len(self):
            return rows
        merged_row = np.empty(len(self), dtype=np.intp)
        merged_row[order] = np.cumsum(is_first) - 1
        np.maximum.at(rows.grade, merged_row, self.grade)
        for name in {"time", "position"} & rows.columns.keys():
            np.minimum.at(rows.columns[name], merged_row, self.columns[name])
        return rows


@loop
def _are_distinct_and_in_order(user: Ints, occasion: Ints, item: Ints) -> bool:
    for row in range(1, len(user)):
        if (user[row], occasion[row], item[row]) <= (user[row - 1], occasion[row - 1], item[row - 1]):
            return False
    return True


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The settings that every task follows."""

    cutoff: int | None = None  # None where all events are history
    popular_during: tuple[int, int] | None = None  # the times that `popular` counts; None for all
    excludes_seen: bool = True
    seen_since: int | None = None  # for a request at the cutoff
    seen_within: int | None = None  # for a request at any other time
    repeats_count: bool = False  # whether an item that the user had touched can be relevant
    salt: int = 0  # of request ids, and of the draw among them
    context: int = 0  # how many earlier events a request carries
    baselines: tuple[str, ...] = ()  # those that must be able to rank the split


@dataclass(frozen=True)
class Shard:
    """All that is known of some users. Those with a code past `user_ids` have only history."""

    user_ids: pl.Series
    events: Events | None
    graded: Graded  # merged
    catalogue: Catalogue
    rules: Rules
    impressions: pl.DataFrame | None = None
    request_ids: pl.Series | None = None  # by occasion, where requests are given
    _derived: dict[Any, Any] = field(default_factory=dict, init=False)

    def derived(self, derive: Callable[["Shard"], Derived]) -> Derived:
        """Return `derive(shard)`, computed once, so that a task and its baselines can share it."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        value: Derived = self._derived[derive]
        return value


@dataclass(frozen=True)
class Cut:
    """The requests that a task made of a shard."""

    batch: Batch
    counts: dict[str, int]
    ungraded_users: int = 0  # the shard's users who are there for their impressions alone
