"""The lists of a sample of users, in which leaks are looked for and overlaps are measured."""

import numpy as np

from eval_core.common.arrays import runs
from eval_core.common.hashes import hash_ids
from eval_core.engine.models import BoundModel
from eval_core.engine.scoring.scoring import Scoring
from eval_core.ranking.batch import Batch
from eval_core.ranking.candidates import SHOWN
from eval_core.ranking.placements import Placements, Ranker
from eval_core.ranking.rank import place_eligible

# Users are chosen by a hash of their id, for about so many requests, or so many rows of all models together.
_SAMPLE_REQUESTS = 20_000
_SAMPLE_ROWS = 1_200_000
LEAK_DEPTH = 100


class UserSample:
    """The sampled users of one batch, and each model's placements for them."""

    def __init__(self, batch: Batch, scoring: Scoring) -> None:
        self._plan = scoring.plan
        self.placements: dict[str, Placements] = {}
        is_sampled = batch.is_scored & (self._plan.finds_leaks or self._plan.describes_top)
        share = _sampled_share(scoring)
        if share < 1 and is_sampled.any():
            first, requests = runs(batch.users)
            is_sampled &= np.repeat(hash_ids(batch.user_ids.gather(first)) < int(share * 2**64), requests)
        self._is_whole = bool(is_sampled.all())
        self._is_empty = not is_sampled.any()
        self.batch = batch
        if not self._is_whole and not self._is_empty:
            self.batch = batch.of_requests(np.flatnonzero(is_sampled))

    def top_needed(self, model: BoundModel) -> int:
        """Return how deep a top of the whole batch spares the model a second ranking."""
        return self._depth(model) if self._is_whole else 0

    def place(self, name: str, model: BoundModel, ranker: Ranker, of_whole_batch: Placements) -> None:
        """Note the model's placements of the sampled users, if they are needed."""
        depth = self._depth(model)
        if depth and not self._is_empty:
            self.placements[name] = (
                of_whole_batch if self._is_whole else place_eligible(ranker, self.batch, depth, depth)
            )

    def is_searched_for_leaks(self, model: BoundModel) -> bool:
        # A function that may stop early is not made to score every pair, unless its lists are needed anyway.
        stops_early = model.kind == "function" and not self._plan.top_depth
        return self._plan.finds_leaks and model.kind != "baseline" and not stops_early

    def _depth(self, model: BoundModel) -> int:
        if not model.has_top or model.candidates not in (None, SHOWN):
            return 0
        return LEAK_DEPTH if self.is_searched_for_leaks(model) else self._plan.described_depth


def _sampled_share(scoring: Scoring) -> float:
    requests = scoring.split.scored_requests
    rows_per_model = max(scoring.split.counts["relevant_pairs"], requests * scoring.plan.described_depth)
    return min(_SAMPLE_REQUESTS / requests, _SAMPLE_ROWS / (len(scoring.models) * rows_per_model))
