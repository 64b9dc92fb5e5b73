"""A neighbours table as a ranker: each request gets the neighbours of its seed items."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eval_core.common.arrays import Floats, runs, stable_order
from eval_core.common.ids import UNKNOWN
from eval_core.ranking.batch import Batch
from eval_core.ranking.lists import Lists
from eval_core.ranking.matching import KeyedLists
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.placements import Placements, in_parts


@dataclass(frozen=True)
class Neighbours:
    """Where a request has several seeds their scores add up, a rank counting as 1 / rank."""

    lists: Lists  # by the seed's code. Items that the catalogue lacks have codes of their own, past its last

    def place(self, batch: Batch, depth: int | None, top: int = 0) -> Placements:
        assert batch.seeds is not None
        if (batch.seeds.counts == 1).all():
            return self._by_seed.place(batch, depth, top)
        rows = np.bincount(batch.seeds.request, self.lists.spans.length[batch.seeds.item], len(batch))
        return in_parts(batch, rows.astype(int), lambda part: self.of(part).place(part, depth, top))

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        return self.of(batch).score(batch, pairs)

    def of(self, batch: Batch) -> KeyedLists:
        """Return the lists of just this batch."""
        assert batch.seeds is not None
        if (batch.seeds.counts == 1).all():
            return self._by_seed
        return KeyedLists(self._in_known_codes(self._added_up(batch.seeds)), "row")

    @cached_property
    def _by_seed(self) -> KeyedLists:
        return KeyedLists(self._in_known_codes(self.lists), "seed")

    def _in_known_codes(self, lists: Lists) -> Lists:
        codes = len(self.lists.spans.first)
        return replace(lists, item=np.where(lists.item < codes, lists.item, np.int32(UNKNOWN)))

    def _added_up(self, seeds: Pairs) -> Lists:
        """Return a list per request. A lone seed's list stays as it is, gaps and repeats too."""
        spans = self.lists.spans.of_keys(seeds.item)
        rows = spans.rows()
        request = np.repeat(seeds.request, spans.length)
        item = self.lists.item[rows]
        above = self.lists.slots_above(rows, np.repeat(spans.first, spans.length))
        score = 1 / (above + 1.0) if self.lists.scores is None else self.lists.scores[rows].astype(float)

        is_alone = seeds.counts[request] == 1
        shared = np.flatnonzero(~is_alone)
        shared = shared[stable_order(request[shared], item[shared])]
        first, _ = runs(request[shared], item[shared])
        summed = shared[first]
        total = np.add.reduceat(score[shared], first)
        added = Lists.of(seeds.requests, request[summed], None, item[summed], -total, ranked=False)
        assert added.above is not None
        return Lists.of(
            seeds.requests,
            np.concatenate([request[is_alone], request[summed]]),
            None,
            np.concatenate([item[is_alone], added.item]),
            np.concatenate([above[is_alone], added.above], dtype=np.int32),
            ranked=True,
        )
