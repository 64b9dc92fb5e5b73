"""The baselines: models that need no training, and that a real one has to beat."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from eval_core.common.arrays import Floats, runs, stable_order
from eval_core.common.registry import register
from eval_core.ranking.batch import Batch, Catalogue, Scores
from eval_core.ranking.counts import ByCounts, CountedRankings
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.placements import Placements, Ranker
from eval_core.ranking.shared_ranking import SharedRanking
from eval_core.tasks.history import History
from eval_core.tasks.shard import Shard
from eval_core.tasks.task import Task

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# `popular` counts the users of this many days before the cutoff.
POPULAR_DAYS = 28
RESERVED = ("popular", "random")  # No model may have these names. The other baselines give way to one.

BASELINES: dict[str, type["Baseline"]] = {}


class Baseline(ABC):
    """A rule that ranks items from the history. A subclass that sets `name` is registered under it."""

    name: ClassVar[str]
    description: ClassVar[str]  # what it recommends, in words
    task: ClassVar[type[Task] | None] = None  # the only task that it suits, if there is one
    needs_history: ClassVar[bool] = True
    reads_times: ClassVar[bool] = True  # whether it needs those of the events
    has_top: ClassVar[bool] = True  # whether some items come first

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            register(BASELINES, cls.name, cls, "baseline")

    @abstractmethod
    def ranker(self, catalogue: Catalogue, counted: Scores | None) -> Ranker:
        """Return its ranker. `counted` is the sum over all shards of what `count` returned."""

    def count(self, shard: Shard, task: Task) -> "csr_array | None":
        """Return a matrix with a column per item, of whatever it counts in everyone's history."""
        return None

    def score_by_user(self, shard: Shard) -> Scores | None:
        """Return any scores of each user's items, which their batch then keeps in `user_scores`."""
        return None


def baselines_for(task: Task) -> tuple[str, ...]:
    """Return the names of the baselines that suit a task."""
    return tuple(name for name, baseline in BASELINES.items() if isinstance(task, baseline.task or Task))


class Popular(Baseline):
    name = "popular"
    description = "the items with the most recent users"
    reads_times = False

    def ranker(self, catalogue: Catalogue, counted: Scores | None) -> Ranker:
        return SharedRanking(catalogue.popularity, catalogue)


class Random(Baseline):
    """Every item ties with every other, which gives the exact expectation of a shuffle."""

    name = "random"
    description = "a shuffle"
    needs_history = False
    reads_times = False
    has_top = False

    def ranker(self, catalogue: Catalogue, counted: Scores | None) -> Ranker:
        return SharedRanking(np.zeros_like(catalogue.popularity), catalogue)


class Repeat(Baseline):
    """Ranks a user's items by how often they were touched, and then by how lately."""

    name = "repeat"
    description = "each user's own earlier items"

    def ranker(self, catalogue: Catalogue, counted: Scores | None) -> Ranker:
        return ByUserScores(self.name)

    def score_by_user(self, shard: Shard) -> Scores:
        history = shard.derived(History)
        events = history.asked[stable_order(history.asked.user, history.asked.item)]
        first, touches = runs(events.user, events.item)
        if events.time is None or not len(events):
            return Scores(history.pairs, touches.astype(float))
        last_touch = np.maximum.reduceat(events.time, first)
        _, lateness = np.unique(last_touch, return_inverse=True)
        return Scores(history.pairs, touches * float(len(first)) + lateness)


class SeedCounts(Baseline):
    """Ranks items by how often they came with a request's seeds. `count` gives a row per seed."""

    def ranker(self, catalogue: Catalogue, counted: Scores | None) -> Ranker:
        assert counted
        return ByCounts(CountedRankings(counted, catalogue.size), _seeds_of)


@dataclass(frozen=True)
class ByUserScores:
    """Ranks each request by the scores that a baseline gave its user's items."""

    baseline: str

    def place(self, batch: Batch, depth: int | None, top: int = 0) -> Placements:
        return self._ranker(batch).place(batch, depth, top)

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        return self._ranker(batch).score(batch, pairs)

    def _ranker(self, batch: Batch) -> Ranker:
        scores = batch.user_scores[self.baseline]
        if batch.position is None:
            return ByCounts(CountedRankings(scores, batch.catalogue.size), _users_of)
        # A part of a batch sorts only its own users' items.
        users = np.unique(batch.users)

        def keys_of(part: Batch) -> Pairs:
            return Pairs(np.arange(len(part)), np.searchsorted(users, part.users), len(part))

        return ByCounts(CountedRankings(scores.of_requests(users), batch.catalogue.size), keys_of)


def _seeds_of(batch: Batch) -> Pairs:
    assert batch.seeds is not None
    return batch.seeds


def _users_of(batch: Batch) -> Pairs:
    return Pairs(np.arange(len(batch)), batch.users, len(batch))
