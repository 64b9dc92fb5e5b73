"""What a task is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, Self

import polars as pl

from eval_core.common.arrays import Bools, Floats, Ints
from eval_core.ranking.batch import Batch, Catalogue
from eval_core.tasks.causes import Cause

if TYPE_CHECKING:
    from scipy.sparse import csr_array

DAY = 86_400_000_000  # Times are in microseconds since 1970.
SMALL_SHARE = 1 / 3  # Results on fewer of the users say little about the rest.


@dataclass(frozen=True)
class Rows:
    """Columns of one length. Users and items are codes."""

    user: Ints
    item: Ints

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        return replace(self, **{name: own[rows] for name, own in vars(self).items() if own is not None})


@dataclass(frozen=True)
class Events(Rows):
    time: Ints | None = None
    makes_seen: Bools | None = None  # None where every event does
    session: Ints | None = None  # tells a user's sessions apart
    kind: Ints | None = None  # tells kinds of event apart


@dataclass(frozen=True)
class Graded(Rows):
    """The window's pairs of a user and an item, within the task's unit, with their grades. 0 is not relevant."""

    grade: Floats = field(kw_only=True)
    unit: Ints | None = None  # tells a user's steps, baskets or given requests apart
    time: Ints | None = None  # of the pair's first event
    position: Ints | None = None  # at which it was shown


@dataclass(frozen=True)
class Rules:
    """The settings that tasks follow."""

    cutoff: int | None = None  # None where all events are history
    popular_during: tuple[int, int] | None = None  # the times that `popular` counts; None for all
    excludes_seen: bool = True
    seen_since: int | None = None  # for a request at the cutoff
    seen_within: int | None = None  # for a request at any other time
    repeats_count: bool = False  # whether an item that the user had touched can be relevant
    only_shown: bool = False  # whether a request's graded items are its only candidates
    all_requests: bool = False
    keeps_reloads: bool = False
    max_basket: int = 2000
    salt: int = 0  # of request ids, and of the draw among them
    context: int = 0  # how many earlier events a request carries
    baselines: tuple[str, ...] = ()


@dataclass(frozen=True)
class Shard:
    """All that is known of some users. Those with a code past `user_ids` have only history."""

    user_ids: pl.Series
    events: Events | None
    graded: Graded
    catalogue: Catalogue
    rules: Rules
    impressions: pl.DataFrame | None = None
    request_ids: pl.Series | None = None  # by unit, where requests are given


@dataclass(frozen=True)
class Cut:
    batch: Batch
    counts: dict[str, int]
    tables: dict[str, "csr_array"] = field(default_factory=dict)  # by baseline: its counts, of item by item


@dataclass(frozen=True)
class Task:
    name: str
    cut: Callable[[Shard], Cut]
    unit: Literal["user", "step", "basket", "slate"]  # within which events are graded
    baselines: tuple[str, ...]  # the defaults, beside `random`
    further_baselines: tuple[str, ...]
    keys: tuple[str, ...]  # the roles by which a model may give its lists, the natural one first
    forms: str  # the forms of model that it takes, in words
    causes: tuple[Cause, ...]  # of a user having no request to score
    small_share: float = SMALL_SHARE  # a run that scores fewer of the window's users warns of it
