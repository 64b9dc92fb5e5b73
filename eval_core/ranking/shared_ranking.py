"""One ranking of the catalogue that all requests share, as `popular` and `random` give."""

from functools import cached_property

import numpy as np

from eval_core.common.arrays import Floats, Ints, ranges
from eval_core.ranking.batch import Batch, Catalogue
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.placements import Placements, Top
from eval_core.ranking.seen import SeenInOrder


class SharedRanking:
    """One ranking of the whole catalogue for every request."""

    def __init__(self, score: Ints, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        _, level, members = np.unique(-score[: catalogue.size], return_inverse=True, return_counts=True)
        # By code. Items outside the catalogue are not ranked: they stand behind it all, in no tie.
        outside = (0, len(catalogue.items) - catalogue.size)
        self._above = np.pad((np.cumsum(members) - members)[level], outside, constant_values=catalogue.size)
        self._tied = np.pad(members[level], outside)
        self._is_level = len(members) == 1

    def place(self, batch: Batch, depth: int | None = None, top: int = 0) -> Placements:
        request, item, served = batch.relevant.request, batch.relevant.item, np.ones(len(batch), dtype=bool)
        if self._is_level and not top:
            return Placements(
                self._above[item], batch.unseen[request] * (self._tied[item] > 0), batch.unseen, served
            )
        order, place = self._order
        seen = SeenInOrder(batch.seen, place)

        def standing(request: Ints, item: Ints) -> tuple[Ints, Ints]:
            above, tied = self._above[item], self._tied[item].copy()
            before, in_tie = seen.before(request, above), np.flatnonzero(tied > 1)
            tied[in_tie] -= seen.before(request[in_tie], (above + tied)[in_tie]) - before[in_tie]
            return above - before, tied

        first_items = None
        if top:
            counts = np.minimum(batch.unseen, top)
            owner = np.repeat(np.arange(len(batch), dtype=np.int32), counts)
            first = order[seen.position_of_unseen(owner, ranges(0, counts))]
            first_items = Top(owner, first, *standing(owner, first))
        return Placements(*standing(request, item), batch.unseen, served, first_items)

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        return np.where(self._tied[pairs.item] > 0, -1.0 - self._above[pairs.item], np.nan)

    @cached_property
    def _order(self) -> tuple[Ints, Ints]:
        """Codes from best to worst, ties by id as text, and each code's place in that order."""
        order = np.lexsort((self._catalogue.text_rank, self._above)).astype(np.int32)
        return order, np.argsort(order)
