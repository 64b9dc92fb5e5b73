"""The baselines: one ranking of the whole catalogue, shared by every request."""

from functools import cached_property

import numpy as np

from eval_core.common.arrays import Floats, Ints, ranges
from eval_core.ranking.batch import Batch, Catalogue, Pairs, pair_keys
from eval_core.ranking.placements import Placements, Top

BASELINES = ("popular", "random")
# `popular` counts the users of this many days before the cutoff.
POPULAR_DAYS = 28


class Baseline:
    """`popular` scores an item by its recent distinct users. `random` gives every item the same score."""

    def __init__(self, name: str, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        popularity = catalogue.popularity[: catalogue.size]
        self._score = popularity if name == "popular" else np.zeros_like(popularity)
        _, level, members = np.unique(-self._score, return_inverse=True, return_counts=True)
        # By code. Items outside the catalogue are not ranked: they stand behind it all, in no tie.
        outside = (0, len(catalogue.items) - catalogue.size)
        self._above = np.pad((np.cumsum(members) - members)[level], outside, constant_values=catalogue.size)
        self._tied = np.pad(members[level], outside)

    def place(self, batch: Batch, depth: int | None = None, top: int = 0) -> Placements:
        seen = np.sort(pair_keys(batch.seen.request, self._above[batch.seen.item]))

        def standing(request: Ints, item: Ints) -> tuple[Ints, Ints]:
            above, tied = self._above[item], self._tied[item]
            before = np.searchsorted(seen, pair_keys(request, above))
            through = np.searchsorted(seen, pair_keys(request, above + tied))
            return above - (before - batch.seen.starts[request]), tied - (through - before)

        length = self._catalogue.size - batch.in_catalogue(batch.seen)
        first_items = None
        if top:
            request, item = self._first_unseen(batch.seen, np.minimum(length, top))
            first_items = Top(request, item, *standing(request, item))
        served = np.ones(len(batch), dtype=bool)
        return Placements(*standing(batch.relevant.request, batch.relevant.item), length, served, first_items)

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        return np.where(self._tied[pairs.item] > 0, -self._above[pairs.item], -np.inf)

    def _first_unseen(self, seen: Pairs, counts: Ints) -> tuple[Ints, Ints]:
        order, place = self._order
        # A request's n-th unseen item lies past each seen item that has at most n unseen ones before it.
        unseen_before = np.sort(pair_keys(seen.request, place[seen.item])) - ranges(0, seen.counts)
        request, nth = np.repeat(np.arange(seen.requests, dtype=np.int32), counts), ranges(0, counts)
        passed = np.searchsorted(unseen_before, pair_keys(request, nth), side="right") - seen.starts[request]
        return request, order[nth + passed]

    @cached_property
    def _order(self) -> tuple[Ints, Ints]:
        """Codes from best to worst, ties by id as text, and each code's place in that order."""
        by_id = self._catalogue.items.ids.cast(str).arg_sort().to_numpy().astype(np.int32)
        order = by_id[np.argsort(self._above[by_id], kind="stable")]
        return order, np.argsort(order)
