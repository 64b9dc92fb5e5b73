"""What a task is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from eval_core.common.arrays import (
    Bools,
    Floats,
    Indices,
    Ints,
    Numbers,
    as_indices,
    looked_up,
    order_within,
    stable_order,
    starts_run,
)
from eval_core.common.loops import loop
from eval_core.ranking.batch import Batch, Catalogue

DAY = 86_400_000_000  # Times are in microseconds since 1970.
SMALL_SHARE = 1 / 3  # Results on fewer of the users say little about the rest.
UNGRADED = -1.0  # The grade of a pair that only an outcome has, or whose item is ineligible.
_LATEST = 2**63 - 1

Derived = TypeVar("Derived")


@dataclass(frozen=True)
class Rows:
    """Columns of one length. Users and items are codes."""

    user: Ints
    item: Ints

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, rows: Ints | Indices | Bools | slice) -> Self:
        if isinstance(rows, np.ndarray):
            numbers: Numbers = np.flatnonzero(rows) if rows.dtype == bool else rows
            indices = as_indices(numbers)
            taken = {
                name: looked_up(column, indices) if column.ndim == 1 else column[indices]
                for name, column in self.columns.items()
            }
            return replace(self, **taken)
        return replace(self, **{name: column[rows] for name, column in self.columns.items()})

    @property
    def columns(self) -> dict[str, Any]:
        """The columns that are present, by name."""
        return {name: column for name, column in vars(self).items() if column is not None}


@dataclass(frozen=True)
class Events(Rows):
    time: Ints | None = None
    makes_seen: Bools | None = None  # None where every event does
    is_recent: Bools | None = None  # whether `popular` counts it; None where its time tells, or all are
    session: Ints | None = None  # tells a user's sessions apart
    kind: Ints | None = None  # tells kinds of event apart


@dataclass(frozen=True)
class Graded(Rows):
    """The window's pairs of a user and an item, each with its grade on one occasion. 0 is not relevant."""

    grade: Floats = field(kw_only=True)
    occasion: Ints | None = None  # tells a user's steps, baskets or given requests apart
    time: Ints | None = None  # of the pair's first event
    position: Ints | None = None  # at which it was shown
    outcomes: Floats | None = None  # a column of further grades for each of `Rules.outcomes`

    @property
    def is_judged(self) -> Bools:
        """Whether each pair has a grade above 0, by the relevance rule or by any outcome."""
        is_positive = self.grade > 0
        return is_positive if self.outcomes is None else is_positive | (self.outcomes > 0).any(axis=1)

    @property
    def counts(self) -> dict[str, int]:
        """How many pairs have grade 0, and how many a higher one."""
        return {
            "pairs_not_relevant": int(np.count_nonzero(self.grade == 0)),
            "positive_pairs": int(np.count_nonzero(self.grade > 0)),
        }

    def outcome_count(self, name: str, is_counted: Bools) -> dict[str, int]:
        """Return `{name: count}` of these rows' grades above 0 in all outcomes, or nothing without outcomes."""
        return {} if self.outcomes is None else {name: int(np.count_nonzero(self.outcomes[is_counted]))}

    def merged(self) -> "Graded":
        """Return a row per user, occasion and item, in that order, with its highest grade and its first time."""
        occasion = self.user if self.occasion is None else self.occasion.astype(np.int64, copy=False)
        if _are_distinct_and_in_order(self.user, occasion, self.item):
            return self
        if self.occasion is not None:
            occasion = np.empty(len(self), dtype=np.int32)
            order = order_within(self.user, self.occasion)
            occasion[order] = np.cumsum(starts_run(self.user.take(order), self.occasion.take(order)))
        # Rows have a time or a position, and never both.
        earliest = self.position if self.time is None else self.time
        if earliest is None:
            earliest = np.zeros(len(self), dtype=np.int64)
        earliest = earliest.astype(np.int64, copy=False)
        merge = partial(_merge, as_indices(stable_order(occasion, self.item)), occasion, self.item)
        row, grade, lowest = merge(self.grade.astype(float, copy=False), earliest)
        outcomes = None
        if self.outcomes is not None:
            outcomes = np.column_stack([merge(column, earliest)[1] for column in self.outcomes.T])
        return Graded(
            user=looked_up(self.user, row),
            item=looked_up(self.item, row),
            occasion=None if self.occasion is None else looked_up(self.occasion, row),
            grade=grade,
            time=None if self.time is None else lowest,
            position=None if self.position is None else lowest,
            outcomes=outcomes,
        )


@loop
def _merge(
    order: Indices, occasion: Ints, item: Ints, grade: Floats, earliest: Ints
) -> tuple[Indices, Floats, Ints]:
    """Return a row of each pair, its highest `grade` and its lowest `earliest`. In `order`, pairs lie together."""
    row_of_pair = np.empty(len(order), np.uint32)
    highest = np.empty(len(order), np.float64)
    lowest = np.empty(len(order), np.int64)
    pairs = 0
    previous = order[0]
    high = grade[previous]
    low = earliest[previous]
    for row in order:
        # Without a branch, the processor fetches many of the scattered rows at once.
        is_new = (item[row] != item[previous]) | (occasion[row] != occasion[previous])
        pairs += is_new
        high = max(grade[row], -np.inf if is_new else high)
        low = min(earliest[row], _LATEST if is_new else low)
        row_of_pair[pairs] = previous = row
        highest[pairs] = high
        lowest[pairs] = low
    return row_of_pair[: pairs + 1], highest[: pairs + 1], lowest[: pairs + 1]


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
    outcomes: tuple[str, ...] = ()
    harms: tuple[str, ...] = ()  # the outcomes of which less is better


@dataclass(frozen=True)
class Shard:
    """All that is known of some users. Those with a code past `user_ids` have only history."""

    user_ids: pl.Series
    events: Events | None
    graded: Graded  # merged
    catalogue: Catalogue
    rules: Rules
    last_events: Ints | None = None  # by user, the time of their last one before the cutoff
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
