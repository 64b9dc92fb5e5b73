"""Ask a ranker about a batch: among each request's eligible items, and once for all outcomes."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from eval_core.common.arrays import grouped
from eval_core.ranking.batch import Batch, Outcome
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.placements import Placements, Ranker, Top


def place_eligible(ranker: Ranker, batch: Batch, depth: int | None, top: int = 0) -> Placements:
    """Return the ranker's placements once each request's ineligible items have left its ranking."""
    if batch.offer:
        placed = ranker.place(batch, depth, top)
        # A user for whom nothing is left has no list, and would get the fallback.
        return replace(placed, served=placed.served & (placed.length > 0))
    if batch.shelves is None or not len(batch):
        return ranker.place(batch, depth, top)
    above, tied = np.zeros((2, len(batch.relevant)), dtype=np.int32)
    length, removed = np.zeros((2, len(batch)), dtype=np.int64)
    served, on_fallback = np.zeros((2, len(batch)), dtype=bool)
    counts = Counter[str]()
    tops = []
    for requests, pairs, shelf in batch.by_shelf():
        placed = place_eligible(ranker, shelf, depth, top)
        above[pairs] = placed.above
        tied[pairs] = placed.tied
        length[requests] = placed.length
        removed[requests] = placed.removed
        served[requests] = placed.served
        on_fallback[requests] = placed.on_fallback
        counts.update(placed.counts)
        if placed.top:
            tops.append(replace(placed.top, request=requests.astype(np.int32)[placed.top.request]))
    first_items = _by_request(Top.joined(tops), len(batch)) if tops else None
    return Placements(above, tied, length, served, first_items, dict(counts), removed, on_fallback)


def _by_request(top: Top, requests: int) -> Top:
    _, rows = grouped(top.request, np.arange(len(top.request)), requests)
    return top[rows]


class OutcomePlacer:
    """Places the relevant items of several outcomes of one batch in one pass."""

    def __init__(self, by_outcome: Mapping[str | None, Batch]) -> None:
        """None stands for the batch itself, with the grades of the relevance."""
        self._by_outcome = by_outcome
        self._whole = batch = by_outcome[None]
        if len(by_outcome) > 1:
            pairs = [of_outcome.relevant for of_outcome in by_outcome.values()]
            request = np.concatenate([some.request for some in pairs])
            union = Pairs.of(request, np.concatenate([some.item for some in pairs]), len(batch))
            self._whole = batch.with_relevant(Outcome(union, np.ones(len(union))))
            self._rows = {
                outcome: union.rows_of(some.request, some.item)
                for outcome, some in zip(by_outcome, pairs, strict=True)
            }

    def place(self, ranker: Ranker, depth: int | None, top: int) -> dict[str | None, Placements]:
        placed = place_eligible(ranker, self._whole, depth, top)
        if len(self._by_outcome) == 1:
            return {None: placed}
        # A hit does not tie with its copies, so in lists that have any, one outcome's hits would move another's.
        if placed.counts.get("list_rows_repeating_a_hit"):
            return {
                outcome: place_eligible(ranker, batch, depth, top)
                for outcome, batch in self._by_outcome.items()
            }
        return {
            outcome: replace(placed, above=placed.above[rows], tied=placed.tied[rows])
            for outcome, rows in self._rows.items()
        }
