"""Some users of a batch, with every model's placements and values: what the collectors read."""

import threading
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats, Indices
from eval_core.engine.models import BoundModel
from eval_core.engine.scoring.scorer import BatchScorer, Scored
from eval_core.engine.scoring.scoring import Scoring
from eval_core.engine.scoring.user_sample import UserSample
from eval_core.ranking.batch import Batch
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.placements import Ranker
from eval_core.stats.summaries import UserGroups

Keep = Callable[[str, pl.DataFrame], None]  # takes a table's name, and some of its rows per user
# Parquet's writer would hash every row of plain text. The categories are apart from any that a user's code makes.
_STORED_LABEL = pl.Categorical(pl.Categories("labels", "nightrank"))
_ONE_SCORER = threading.RLock()


def exclusively(model: BoundModel) -> AbstractContextManager[Any]:
    """Let one scorer run at a time. It uses every core by itself, and a user's may not be safe in threads."""
    return _ONE_SCORER if model.is_scorer else nullcontext()


class ScoredPart:
    """A part of a batch that holds all the requests of its users, and is small enough to score at once."""

    def __init__(self, scoring: Scoring, batch: Batch, number: int, keep: Keep) -> None:
        """Take some users of a batch. `number` is the number of the whole batch."""
        self.scoring = scoring
        self.plan = scoring.plan
        self.batch = batch
        self.keep = keep
        self.scorer = BatchScorer(batch, scoring)
        self.sample = UserSample(batch, scoring)
        self.results: dict[str, Scored] = {}
        self.shared_counts = Counter[str]()  # those that belong to no model
        self._number = number

    def score(self, name: str, ranker: Ranker) -> None:
        model = self.scoring.models[name]
        with exclusively(model):
            self.results[name] = self.scorer.score(name, ranker, self.sample.top_needed(model))
            self.sample.place(name, model, ranker, self.results[name].placements)

    @cached_property
    def keys(self) -> pl.DataFrame:
        return self.batch.keys()

    @cached_property
    def coded_keys(self) -> pl.DataFrame:
        """`keys`, and in a stored run also `request_code`, which is quicker to publish than ids."""
        if not self.plan.is_stored:
            return self.keys
        earlier_requests = self.scoring.split.request_keys.bounds[self._number]
        return self.keys.with_columns(request_code=(earlier_requests + self.batch.positions).astype(np.int32))

    def labels(self, **texts: str) -> list[pl.Series]:
        """Return a column for each text, which repeats it for every request."""
        dtype = _STORED_LABEL if self.plan.is_stored else pl.String
        return [
            pl.Series(name, [text], dtype).new_from_index(0, len(self.batch)) for name, text in texts.items()
        ]

    @cached_property
    def user_groups(self) -> UserGroups | None:
        """The part's users by segment, if users are segmented."""
        if self.scoring.labels is None:
            return None
        first, last = self.batch.users[[0, -1]].tolist()
        earlier_users = int(self.scoring.split.user_keys.bounds[self._number])
        return UserGroups.of(self.scoring.labels.slice(earlier_users + first, last - first + 1))

    @property
    def main_pairs(self) -> Pairs:
        """The relevant pairs by which the main metric is graded."""
        return self.scorer.judges[self.plan.metrics[0].graded_by].batch.relevant

    def contributions(self, scored: Scored) -> tuple[Indices, Floats]:
        """Return the rows of `main_pairs` that earn a model something, and what each adds to the metric's sum."""
        outcome = self.plan.metrics[0].graded_by
        values = scored.unsampled.value[0]
        weights = self.scorer.clusters.weights(values)
        return self.scorer.judges[outcome].grader.contributions(scored.by_outcome[outcome], values, weights)

    @property
    def unsampled(self) -> dict[str, Scored]:
        """The results of the models that rank all of the split's candidates."""
        candidates = self.scoring.split.candidates
        return {name: scored for name, scored in self.results.items() if candidates in scored.values}
