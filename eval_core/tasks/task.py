"""What a task must declare and do, and the registry of tasks."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from eval_core.common.arrays import Ints
from eval_core.common.figures import percentage
from eval_core.common.registry import register
from eval_core.common.settings import Section
from eval_core.ranking.candidates import CATALOGUE, Candidates
from eval_core.tasks.causes import RELEVANCE, Cause
from eval_core.tasks.shard import SMALL_SHARE, Cut, Rules, Shard

_PLURAL_OR_SINGULAR = re.compile(r"\{([^{}|]*)\|([^{}|]*)\}")


@dataclass(frozen=True)
class Count:
    """A kind of row of `data_quality`, with the words that follow its number.

    In `words`, `{plural|singular}` marks what depends on the number. A share stands after the first such mark.

    >>> empty = Count("{lists|list} {are|is} empty")
    >>> empty.sentence(3, 12), empty.sentence(1), empty.meaning
    ('3 lists (25.0%) are empty.', '1 list is empty.', 'lists are empty')
    """

    words: str
    out_of: str | None = None  # the name of the count that it is a part of
    attention: Literal["fault", "routine"] | None = None  # how a reader should take it, unless it is 0

    @property
    def meaning(self) -> str:
        """The words in the plural, as the table `data_quality` stores them."""
        return _PLURAL_OR_SINGULAR.sub(r"\1", self.words)

    def sentence(self, number: int, whole: int | None = None) -> str:
        """Return the number and the words as a sentence, with the number's share of any `whole`."""
        share = f" ({percentage(number, whole)})" if whole else ""
        subject = _PLURAL_OR_SINGULAR.search(self.words)
        if not subject and number == 1:  # The words have no singular.
            return f"{self.words[:1].upper()}{self.words[1:]}: 1{share}."
        if not subject:
            return f"{number:,}{share} {self.words}."
        words = self.words[: subject.end()] + share + self.words[subject.end() :]
        form = r"\2" if number == 1 else r"\1"
        return f"{number:,} {_PLURAL_OR_SINGULAR.sub(form, words)}."


TASKS: dict[str, type["Task"]] = {}


class Task(Section):
    """A way to cut requests from the log. A subclass that sets `name` is registered under it.

    The task's annotated attributes are its settings, which stand under [evaluation].
    """

    name: ClassVar[str]

    # How messages and the report speak of the task.
    title: ClassVar[str]
    forms: ClassVar[str] = "lists by user, factors or a function"  # the forms of model that it takes
    counts: ClassVar[Mapping[str, Count]] = {}  # the task's rows of `data_quality`, beside the shared ones
    causes: ClassVar[tuple[Cause, ...]] = (RELEVANCE,)  # why a user may have no request to score
    small_share: ClassVar[float] = SMALL_SHARE  # A run warns if it scores a smaller share of the users.
    where_request_ids_come_from: ClassVar[str] = (
        "Request ids depend on the date, the task and the settings `requests` and `seed`. "
        "Answer the requests that `nightrank export requests` writes for this date."
    )

    # What it reads.
    graded_from: ClassVar[Literal["event", "impression"]] = "event"
    occasion_sql: ClassVar[str] = "null"  # A user's events are graded together where this has one value.
    rows_per_grade: ClassVar[int] = 1  # about how much room a grade takes in a batch, beside an event
    reads_sessions: ClassVar[bool] = False
    follows_seen: ClassVar[bool] = True  # whether the setting `seen` applies
    follows_eligibility: ClassVar[bool] = False  # whether `request_times` is true of its requests
    asks_at_cutoff: ClassVar[bool] = False  # whether every request is made at the cutoff
    cuts_outcomes: ClassVar[bool] = False  # whether its batches hold the grades of outcomes
    estimates_reward: ClassVar[bool] = False  # whether a request's list can be set against impressions

    # Its requests.
    keys: ClassVar[tuple[str, ...]] = ("user",)  # by which a model may give its lists, the natural one first
    user_column: ClassVar[str] = "user_id"  # the name of the first column of `Split.truth`
    candidates: ClassVar[Candidates] = CATALOGUE
    has_contexts: ClassVar[bool] = False  # whether a request knows events that the history does not hold

    requests: Literal["one", "all"] = "one"  # whether to score one request per user, or every request

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            register(TASKS, cls.name, cls, "task")

    @abstractmethod
    def cut(self, shard: Shard) -> Cut:
        """Return the requests of the shard's users."""

    def request_times(self, shard: Shard) -> Ints:
        """Return the time of each grade's request. Unless that is the cutoff, its batch has them as `eligible_at`."""
        return np.full(len(shard.graded), shard.rules.cutoff or 0)

    def default_baselines(self, *, repeats_count: bool) -> tuple[str, ...]:
        """Return the baselines that are scored beside `random`, unless the configuration names others."""
        return ("popular",)

    def further_rows_sql(self) -> str | None:
        """Return SQL for the rows that it makes of an occasion's `items`, if those can be far more than the items."""
        return None

    def reads_window(self, rules: Rules) -> bool:
        """Return whether it needs the window's events, and not only their grades."""
        return self.has_contexts

    def reads_times(self, rules: Rules) -> bool:
        """Return whether it needs the times of events, which are half of their size."""
        return True

    def reads_kinds(self, rules: Rules) -> bool:
        """Return whether it needs to tell kinds of event apart."""
        return False

    @property
    def variant(self) -> str:
        """The value of any setting that changes the ids of the requests."""
        return ""

    @property
    def exported_answers(self) -> str | None:
        """Why a file of its requests would give their answers away, if it would."""
        return None
