"""The split in integer codes: requests, history and catalogue, a batch at a time."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from eval_core.common.arrays import Ints
from eval_core.common.ids import Vocabulary
from eval_core.engine.partitions import Partitions
from eval_core.ranking.batch import Batch, Catalogue, Scores
from eval_core.tasks import Task
from eval_core.tasks.shard import Rules

if TYPE_CHECKING:
    from eval_core.stats.measured_curve import ChosenCurve


@dataclass(frozen=True)
class Keys:
    """The ids by which lists can be given, batch after batch. Batch b has those from bounds[b] up to bounds[b + 1]."""

    ids: Vocabulary
    bounds: Ints

    @classmethod
    def of(cls, batches: list[pl.Series]) -> Self:
        return cls(Vocabulary(pl.concat(batches, rechunk=True)), np.cumsum([0, *map(len, batches)]))

    @cached_property
    def batch_of(self) -> Ints:
        """The batch of each id, by its code."""
        sizes = np.diff(self.bounds)
        return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)


@dataclass(frozen=True)
class CodedSplit:
    """The requests of one split, in batches, with what all the batches share."""

    name: str  # what messages call it
    task: Task
    rules: Rules
    catalogue: Catalogue
    stored: Partitions[Batch]
    numbers: list[int]  # each batch's, in `stored`
    users: pl.DataFrame  # batch after batch: `user_id`, `history_items`, `is_scored` and `is_judged`
    keys: dict[str, Keys]  # by role: "user", "request" or both
    counted: dict[str, Scores]  # by baseline: what it counted in the history
    counts: dict[str, int]
    highest_grade: float
    graded_pairs: int  # the distinct ones, relevant or not
    requests_need_user: bool = False  # whether two users have one request id, so that a key holds both
    has_loose_key: bool = False  # whether its one key may mean users as well as requests
    is_one_user: bool = False  # whether it was cut for one user, whom a sound model may lack
    curve: "ChosenCurve | None" = None  # for the reward estimate, if that was needed
    _held: dict[int, Batch] = field(default_factory=dict, init=False)  # with all that was derived of them

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, number: int) -> Batch:
        if number in self._held:
            return self._held[number]
        batch = replace(self.stored[self.numbers[number]][0], catalogue=self.catalogue)
        if self.stored.is_in_memory:
            self._held[number] = batch
        return batch

    def __iter__(self) -> Iterator[Batch]:
        return map(self.__getitem__, range(len(self)))

    def with_counts(self, *further: Mapping[str, int]) -> Self:
        """Return the split with these counts added to those that it has."""
        counts = Counter(self.counts)
        for of_input in further:
            counts.update(of_input)
        return replace(self, counts=dict(counts))

    @property
    def candidates(self) -> str:
        """The name of what relevant items compete with, unless they are sampled."""
        return self.task.candidates.name

    @property
    def scored_requests(self) -> int:
        """How many requests are scored. Without request ids, each user is one request."""
        return self.counts.get("requests", self.counts["users"])

    @property
    def user_keys(self) -> Keys:
        """The ids of the users, by whom errors are clustered. A split without users has its requests instead."""
        return self.keys.get("user") or self.keys["request"]

    @property
    def request_keys(self) -> Keys:
        """The ids of the requests. Without request ids, each user is one request."""
        return self.keys.get("request") or self.keys["user"]


def with_user(user: pl.Expr, request: pl.Expr) -> pl.Expr:
    """Return one key for a request whose id is unique only within its user."""
    return pl.concat_str(user, request, separator="\x1f")
