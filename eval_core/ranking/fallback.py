"""A model that hands the requests it cannot serve to another, as production does."""

from dataclasses import replace

import numpy as np

from eval_core.common.arrays import Floats
from eval_core.ranking.batch import Batch
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.placements import Placements, Ranker
from eval_core.ranking.rank import place_eligible


class WithFallback:
    def __init__(self, model: Ranker, fallback: Ranker) -> None:
        self._model, self._fallback = model, fallback

    def place(self, batch: Batch, depth: int | None, top: int = 0) -> Placements:
        model = place_eligible(self._model, batch, depth, top)
        fallback = place_eligible(self._fallback, batch, depth, top)
        return replace(model.or_else(fallback, batch), on_fallback=~model.served & fallback.served)

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        served = place_eligible(self._model, batch, depth=1).served
        return np.where(
            served[pairs.request], self._model.score(batch, pairs), self._fallback.score(batch, pairs)
        )
