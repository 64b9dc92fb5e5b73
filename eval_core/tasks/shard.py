"""What a task is given, and what it returns."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self, TypeVar

import polars as pl

from eval_core.common.arrays import Bools, Floats, Ints
from eval_core.common.registry import register
from eval_core.common.settings import Section
from eval_core.ranking.batch import Batch, Catalogue
from eval_core.ranking.candidates import CATALOGUE, Candidates
from eval_core.tasks.causes import RELEVANCE, Cause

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
    graded: Graded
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


@dataclass(frozen=True)
class Count:
    """A row of `data_quality`."""

    meaning: str  # follows the number, in the plural
    out_of: str | None = None  # the count that it is a part of
    attention: Literal["fault", "routine"] | None = None  # how a reader should take it, unless it is 0


TASKS: dict[str, type["Task"]] = {}


class Task(Section):
    """A way to cut requests from the log. A subclass that sets `name` is registered under it.

    Annotated attributes are its settings, which stand under [evaluation].
    """

    name: ClassVar[str]

    # Its words.
    title: ClassVar[str]
    forms: ClassVar[str] = "lists by user, factors or a function"  # the forms of model that it takes
    counts: ClassVar[Mapping[str, Count]] = {}  # those that it adds to the shared ones
    causes: ClassVar[tuple[Cause, ...]] = (RELEVANCE,)  # of a user having no request to score
    small_share: ClassVar[float] = SMALL_SHARE  # A run that scores fewer of the window's users warns of it.
    where_request_ids_come_from: ClassVar[str] = (
        "Request ids differ by date, task, `requests` and `seed`. "
        "Answer those that `nightrank export requests` writes for this date."
    )

    # What it reads.
    graded_from: ClassVar[Literal["event", "impression"]] = "event"
    occasion_sql: ClassVar[str] = "null"  # A user's events are graded together where this has one value.
    reads_sessions: ClassVar[bool] = False
    follows_seen: ClassVar[bool] = True  # whether the setting `seen` applies
    estimates_reward: ClassVar[bool] = False  # whether a request's list can be set against impressions

    # Its requests.
    keys: ClassVar[tuple[str, ...]] = ("user",)  # by which a model may give its lists, the natural one first
    candidates: ClassVar[Candidates] = CATALOGUE
    has_contexts: ClassVar[bool] = False  # whether a request knows events that the history does not hold

    requests: Literal["one", "all"] = "one"  # of each user, for a task that can draw one

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            register(TASKS, cls.name, cls, "task")

    @abstractmethod
    def cut(self, shard: Shard) -> Cut:
        """Return the requests of the shard's users."""

    def default_baselines(self, *, repeats_count: bool) -> tuple[str, ...]:
        """Return those that are scored beside `random`, unless the configuration names others."""
        return ("popular",)

    def rows_sql(self) -> str:
        """Return SQL for about how many rows an occasion with so many `items` takes in a batch."""
        return "items"

    def reads_window(self, rules: Rules) -> bool:
        """Return whether it needs the window's events, and not only their grades."""
        return self.has_contexts

    def reads_kinds(self, rules: Rules) -> bool:
        """Return whether it needs to tell kinds of event apart."""
        return False

    @property
    def variant(self) -> str:
        """Any setting under which its requests get other ids."""
        return ""

    @property
    def exported_answers(self) -> str | None:
        """Why a file of its requests would give their answers away, if it would."""
        return None
