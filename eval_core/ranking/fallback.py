"""A model that hands the requests it cannot serve to another, as production does."""

import numpy as np

from eval_core.common.arrays import Bools, Floats
from eval_core.ranking.batch import Batch, Pairs, pair_keys
from eval_core.ranking.placements import Placements, Ranker, Top


class WithFallback:
    def __init__(self, model: Ranker, fallback: Ranker) -> None:
        self._model, self._fallback = model, fallback

    def place(self, batch: Batch, depth: int | None, top: int = 0) -> Placements:
        own, other = self._model.place(batch, depth, top), self._fallback.place(batch, depth, top)
        is_own = own.served[batch.relevant.request]
        return Placements(
            above=np.where(is_own, own.above, other.above),
            tied=np.where(is_own, own.tied, other.tied),
            length=np.where(own.served, own.length, other.length),
            served=own.served | other.served,
            top=_joined(own.top, other.top, own.served) if own.top and other.top else None,
            counts=own.counts | {"users_on_fallback": int((~own.served).sum())},
            removed=own.removed,
            on_fallback=~own.served,
        )

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        served = self._model.place(batch, depth=1).served
        return np.where(
            served[pairs.request], self._model.score(batch, pairs), self._fallback.score(batch, pairs)
        )


def _joined(own: Top, other: Top, served: Bools) -> Top:
    wanted = ~served[other.request]
    request, item, above, tied = (
        np.concatenate([getattr(own, name), getattr(other, name)[wanted]])
        for name in ("request", "item", "above", "tied")
    )
    order = np.argsort(pair_keys(request, above), kind="stable")
    return Top(request[order], item[order], above[order], tied[order])
