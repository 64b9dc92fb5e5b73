"""A neighbours table as a ranker: each request gets the neighbours of its seed items."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from eval_core.common.arrays import Floats, Ints, ranges, runs, stable_order
from eval_core.common.ids import UNKNOWN
from eval_core.ranking.batch import Batch
from eval_core.ranking.lists import Lists
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.placements import Placements, in_parts


@dataclass(frozen=True)
class Neighbours:
    """Where a request has several seeds their scores add up, a rank counting as 1 / rank."""

    lists: Lists  # by the seed's code. Items that the catalogue lacks have codes of their own, past its last

    def place(self, batch: Batch, depth: int | None, top: int = 0) -> Placements:
        assert batch.seeds is not None
        rows = np.bincount(batch.seeds.request, self.lists.length[batch.seeds.item], len(batch)).astype(int)
        return in_parts(batch, rows, lambda part: self.of(part).place(part, depth, top))

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        return self.of(batch).score(batch, pairs)

    def of(self, batch: Batch) -> Lists:
        """Return a list for each request of the batch."""
        seeds = batch.seeds
        assert seeds is not None
        lists = self.lists.of_keys(seeds.item) if (seeds.counts == 1).all() else self._added_up(seeds)
        return replace(
            lists, item=np.where(lists.item < len(batch.catalogue.items), lists.item, np.int32(UNKNOWN))
        )

    def _added_up(self, seeds: Pairs) -> Lists:
        lists, length = self.lists, self.lists.length[seeds.item]
        rows, request = ranges(lists.first[seeds.item], length), np.repeat(seeds.request, length)
        # A lone seed's list stays as it is, gaps and repeats too. Its order follows the others' by position.
        alone = np.flatnonzero(seeds.counts[request] == 1)
        several = np.delete(np.arange(len(rows)), alone)
        several = several[stable_order(request[several], lists.item[rows[several]])]
        first, _ = runs(request[several], lists.item[rows[several]])
        summed = several[first]
        total = np.add.reduceat(self._scores[rows[several]], first) if len(first) else np.empty(0)
        added = Lists.of(
            seeds.requests, request[summed], None, lists.item[rows[summed]], -total, ranked=False
        )
        key, item = (
            np.concatenate([request[alone], added.key]),
            np.concatenate([lists.item[rows[alone]], added.item]),
        )
        above = [self._above[rows[alone]], added.standing(np.arange(len(added.key)), first[:0])[0]]
        return Lists.of(seeds.requests, key, None, item, np.concatenate(above), ranked=True)

    @cached_property
    def _above(self) -> Ints:
        rows = np.arange(len(self.lists.key))
        return self.lists.standing(rows, rows[:0])[0]

    @cached_property
    def _scores(self) -> Floats:
        return 1 / (self._above + 1.0) if self.lists.scores is None else self.lists.scores.astype(np.float64)
