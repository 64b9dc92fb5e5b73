"""The baselines: models that need no training, and that a real one has to beat."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from eval_core.common.arrays import Floats, Ints, ranges
from eval_core.ranking.batch import Batch, Catalogue, Scores
from eval_core.ranking.counts import ByCounts, CountedRankings
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.placements import Placements, Ranker, Top
from eval_core.ranking.seen import SeenInOrder

# `popular` counts the users of this many days before the cutoff.
POPULAR_DAYS = 28
RESERVED = ("popular", "random")  # No model may have these names. The other baselines give way to one.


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
            own = np.repeat(np.arange(len(batch), dtype=np.int32), counts)
            first = order[seen.position_of_unseen(own, ranges(0, counts))]
            first_items = Top(own, first, *standing(own, first))
        return Placements(*standing(request, item), batch.unseen, served, first_items)

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        return np.where(self._tied[pairs.item] > 0, -1.0 - self._above[pairs.item], np.nan)

    @cached_property
    def _order(self) -> tuple[Ints, Ints]:
        """Codes from best to worst, ties by id as text, and each code's place in that order."""
        order = np.lexsort((self._catalogue.text_rank, self._above)).astype(np.int32)
        return order, np.argsort(order)


class _Repeat:
    """The user's own items before the cutoff, by how often and then how lately."""

    def place(self, batch: Batch, depth: int | None, top: int = 0) -> Placements:
        return self._ranker(batch).place(batch, depth, top)

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        return self._ranker(batch).score(batch, pairs)

    def _ranker(self, batch: Batch) -> Ranker:
        assert batch.own_items
        rankings = CountedRankings(batch.own_items, batch.catalogue.size)
        return ByCounts(rankings, lambda part: Pairs(np.arange(len(part)), part.users, len(part)))


class _Logged:
    """The order that was served."""

    def place(self, batch: Batch, depth: int | None, top: int = 0) -> Placements:
        raise NotImplementedError("It orders shown items, and no catalogue.")

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        assert batch.shown and pairs is batch.shown.pairs
        return batch.shown.score


def _by_seeds(name: str) -> "_Factory":
    """Rank by a table that counts, for each item, the items that came with it or after it."""

    def seeds(batch: Batch) -> Pairs:
        assert batch.seeds is not None
        return batch.seeds

    return lambda catalogue, tables: ByCounts(CountedRankings(tables[name], catalogue.size), seeds)


_Factory = Callable[[Catalogue, Mapping[str, Scores]], Ranker]
RANKERS: dict[str, _Factory] = {
    "popular": lambda catalogue, _: SharedRanking(catalogue.popularity, catalogue),
    "random": lambda catalogue, _: SharedRanking(np.zeros_like(catalogue.popularity), catalogue),
    "repeat": lambda *_: _Repeat(),
    "follows": _by_seeds("follows"),
    "together": _by_seeds("together"),
    "logged": lambda *_: _Logged(),
}
BASELINES = tuple(RANKERS)
