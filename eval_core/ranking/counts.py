"""Rankings by counts: a few items have one, and the rest of the catalogue ties behind them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from eval_core.common.arrays import Floats, Ints, order_within, ranges, runs
from eval_core.ranking.batch import Batch, Scores
from eval_core.ranking.pairs import Pairs, pair_keys
from eval_core.ranking.placements import Placements, Top, in_parts


class CountedRankings:
    """A ranking of the catalogue for each key. Many requests can share one, and none takes a copy of it."""

    def __init__(self, counts: Scores, catalogue_size: int) -> None:
        inside = counts.pairs.item < catalogue_size
        self.pairs, self.counts = counts.pairs[inside], counts.score[inside]

    def place(self, batch: Batch, key: Ints, top: int) -> Placements:
        """Rank each request by its key's counts."""
        above, tied = self._standings
        seen_request, seen_pair = self._seen(batch, key)
        seen = np.sort(pair_keys(seen_request, above[seen_pair]))
        seen_starts = np.searchsorted(seen, np.arange(len(batch) + 1) << 32)
        counted = self.pairs.counts[key] - np.diff(seen_starts)

        def standing(request: Ints, pair: Ints) -> tuple[Ints, Ints]:
            before = np.searchsorted(seen, pair_keys(request, above[pair]))
            through = np.searchsorted(seen, pair_keys(request, above[pair] + tied[pair]))
            return above[pair] - (before - seen_starts[request]), tied[pair] - (through - before)

        request, item = batch.relevant.request, batch.relevant.item
        item_above, item_tied = (
            counted[request],
            (batch.unseen - counted)[request] * (item < batch.catalogue.size),
        )
        pair = self.pairs.rows_of(key[request], item)
        found = np.flatnonzero(pair >= 0)
        item_above[found], item_tied[found] = standing(request[found], pair[found])
        placements = Placements(item_above, item_tied, batch.unseen, np.ones(len(batch), dtype=bool))
        if not top:
            return placements
        reach = np.minimum(self.pairs.counts[key], top + np.diff(seen_starts))
        request, pair = (
            np.repeat(np.arange(len(batch)), reach),
            self._best_first[ranges(self.pairs.starts[key], reach)],
        )
        unseen = ~batch.seen.holds(request, self.pairs.item[pair])
        request, pair = request[unseen], pair[unseen]
        return replace(
            placements, top=Top(request, self.pairs.item[pair], *standing(request, pair)).first(top)
        )

    def score(self, key: Ints, pairs: Pairs) -> Floats:
        return np.append(self.counts, 0.0)[self.pairs.rows_of(key[pairs.request], pairs.item)]

    def _seen(self, batch: Batch, key: Ints) -> tuple[Ints, Ints]:
        """Return the requests and the counted pairs that they have seen, walking whichever is shorter."""
        length = self.pairs.counts[key]
        by_seen = np.flatnonzero(batch.seen.counts < length)
        seen = batch.seen.of_requests(by_seen).pairs
        pair = self.pairs.rows_of(key[by_seen[seen.request]], seen.item)
        length[by_seen] = 0
        request, rows = np.repeat(np.arange(len(batch)), length), ranges(self.pairs.starts[key], length)
        found = batch.seen.holds(request, self.pairs.item[rows])
        return np.concatenate([by_seen[seen.request[pair >= 0]], request[found]]), np.concatenate(
            [pair[pair >= 0], rows[found]]
        )

    @cached_property
    def _best_first(self) -> Ints:
        return order_within(self.pairs.request, -self.counts)

    @cached_property
    def _standings(self) -> tuple[Ints, Ints]:
        order = self._best_first
        first, members = runs(self.pairs.request, self.counts[order])
        above, tied = np.empty((2, len(order)), dtype=np.int32)
        above[order] = np.repeat(first - self.pairs.starts[self.pairs.request[first]], members)
        tied[order] = np.repeat(members, members)
        return above, tied


class ByCounts:
    """A ranker in which each request adds up the counts of some keys: its seed items, or its user."""

    def __init__(self, rankings: CountedRankings, keys_of: Callable[[Batch], Pairs]) -> None:
        self._rankings, self._keys_of = rankings, keys_of

    def place(self, batch: Batch, depth: int | None, top: int = 0) -> Placements:
        keys = self._keys_of(batch)
        rows = np.bincount(keys.request, self._rankings.pairs.counts[keys.item], len(batch)).astype(int)
        rows = np.where(keys.counts == 1, np.minimum(rows, batch.seen.counts + top), rows)
        return in_parts(batch, rows, lambda part: self._place(part, top))

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        keys = self._keys_of(batch)
        counts = keys.counts[pairs.request]
        row, key = (
            np.repeat(np.arange(len(pairs)), counts),
            keys.item[ranges(keys.starts[pairs.request], counts)],
        )
        each = self._rankings.score(key, Pairs(np.arange(len(row)), pairs.item[row], len(row)))
        return np.where(pairs.item < batch.catalogue.size, np.bincount(row, each, len(pairs)), np.nan)

    def _place(self, batch: Batch, top: int) -> Placements:
        keys, rankings = self._keys_of(batch), self._rankings
        is_single = keys.counts == 1
        single = rankings.place(batch, keys.item.take(keys.starts[:-1], mode="clip"), top)
        if is_single.all():
            return single
        several = keys[~is_single[keys.request]]
        pairs, rows = rankings.pairs.of_requests(several.item)
        sums = summed(several.request[pairs.request], pairs.item, rankings.counts[rows], len(batch))
        added = CountedRankings(sums, batch.catalogue.size).place(batch, np.arange(len(batch)), top)
        own_top = single.top and single.top[is_single[single.top.request]]
        return replace(single, served=is_single, top=own_top).or_else(added, batch)


def summed(key: Ints, item: Ints, count: Floats, keys: int) -> Scores:
    """Return the sum of the counts of each distinct key and item."""
    pair, row = np.unique(pair_keys(key, item), return_inverse=True)
    return Scores(Pairs.from_keys(pair, keys), np.bincount(row, count, len(pair)).astype(np.float64))
