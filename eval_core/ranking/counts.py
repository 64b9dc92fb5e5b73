"""Rankings by counts: a few items have one, and the rest of the catalogue ties behind them."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eval_core.common.arrays import Floats, Indices, Ints, order_within, ranges, slices_of_weight
from eval_core.common.loops import expect_steps, loop
from eval_core.ranking.batch import Batch, Scores
from eval_core.ranking.pairs import Pairs, Sets, pair_keys, search
from eval_core.ranking.placements import Placements, Top, add_top_row, in_parts
from eval_core.ranking.seen import Changes

_ROWS_SORTED_AT_ONCE = 1 << 20
# To find the seen items that have a count, it walks all that have one, unless a search for each is quicker.
_STEPS_OF_A_SEARCH = 16


class _Counted(NamedTuple):
    """Each key's items that have a count. All but `starts` have an entry per pair of a key and an item."""

    starts: Ints
    item: Indices  # in the order of codes
    best_first: Ints  # each key's rows, from the highest count down
    above: Ints  # how many of the key's items have a higher count
    tied: Ints


class CountedRankings:
    """A ranking of the catalogue for each key. Many requests can share one, and none takes a copy of it."""

    def __init__(self, counts: Scores, catalogue_size: int) -> None:
        self.pairs = counts.pairs
        self.counts = counts.score
        is_inside = self.pairs.item < catalogue_size
        if not is_inside.all():
            self.pairs = self.pairs[is_inside]
            self.counts = self.counts[is_inside]

    def place(self, batch: Batch, key: Ints, top: int) -> Placements:
        """Rank each request by its key's counts. Only items that have one are in its top."""
        expect_steps(int(self.pairs.counts[key].sum()))  # Requests share their keys.
        above, tied, first_items = _place(
            self._counted,
            key.astype(np.int64, copy=False),
            batch.relevant.sets,
            batch.seen.changes,
            np.flatnonzero(~batch.offer.is_offered) if batch.offer else np.empty(0, dtype=np.int64),
            batch.unseen,
            len(batch.catalogue.items),
            top,
            int(np.minimum(self.pairs.counts[key], top).sum()),
        )
        tied *= batch.relevant.item < batch.catalogue.size
        served = np.ones(len(batch), dtype=bool)
        return Placements(above, tied, batch.unseen, served, Top(*first_items) if top else None)

    def score(self, key: Ints, pairs: Pairs) -> Floats:
        rows, pair = self.pairs.find(key[pairs.request], pairs.item)
        scores = np.zeros(len(pairs))
        scores[rows] = self.counts[pair]
        return scores

    @cached_property
    def _counted(self) -> _Counted:
        # Sorting takes room, so it does some keys at a time.
        best_first = np.empty(len(self.pairs), dtype=np.int32)
        for keys in slices_of_weight(self.pairs.counts, _ROWS_SORTED_AT_ONCE):
            rows = slice(self.pairs.starts[keys.start], self.pairs.starts[keys.stop])
            best_first[rows] = rows.start + order_within(self.pairs.request[rows], -self.counts[rows])
        starts, item = self.pairs.sets
        return _Counted(starts, item, best_first, *_standings(starts, best_first, self.counts))


@loop
def _standings(starts: Ints, best_first: Ints, counts: Floats) -> tuple[Ints, Ints]:
    """Return, for each pair, how many of its key's items have a higher count, and how many the same."""
    above = np.empty(len(counts), np.int32)
    tied = np.empty(len(counts), np.int32)
    for key in range(len(starts) - 1):
        rows = best_first[starts[key] : starts[key + 1]]
        start = 0
        for end in range(1, len(rows) + 1):
            if end == len(rows) or counts[rows[end]] != counts[rows[start]]:
                for row in rows[start:end]:
                    above[row] = start
                    tied[row] = end - start
                start = end
    return above, tied


@loop
def _place(
    counted: _Counted,
    key_of: Ints,
    relevant: Sets,
    seen: Changes,
    not_offered: Ints,
    unseen: Ints,
    codes: int,
    top: int,
    top_rows: int,
) -> tuple[Ints, Ints, Ints]:
    """Return each relevant pair's slots above and size of tie, and the columns of `Top`."""
    above = np.empty(len(relevant.item), np.int32)
    tied = np.empty(len(relevant.item), np.int32)
    first_items = np.empty((4, top_rows), np.int32)
    seen_now = np.empty(codes, np.uint32)  # in no order
    place_in_seen = np.zeros(codes, np.int32)  # by item, from 1
    above_seen = np.empty(codes, np.int32)  # `above` of each seen item that has a count, in order
    filled = seen_count = 0
    for code in not_offered:  # They count as seen by every request.
        seen_now[seen_count] = code
        seen_count += 1
        place_in_seen[code] = seen_count

    for request in range(len(key_of)):
        for item in seen.entering.item[seen.entering.starts[request] : seen.entering.starts[request + 1]]:
            seen_now[seen_count] = item
            seen_count += 1
            place_in_seen[item] = seen_count

        first = counted.starts[key_of[request]]
        end = counted.starts[key_of[request] + 1]
        found = 0
        if end - first <= _STEPS_OF_A_SEARCH * seen_count:
            for row in counted.best_first[first:end]:
                above_seen[found] = counted.above[row]
                found += place_in_seen[counted.item[row]] > 0
        else:
            for item in seen_now[:seen_count]:
                row = search(counted.item, first, end, item)
                if row >= 0:
                    above_seen[found] = counted.above[row]
                    found += 1
            above_seen[:found].sort()

        for pair in range(relevant.starts[request], relevant.starts[request + 1]):
            row = search(counted.item, first, end, relevant.item[pair])
            if row >= 0:
                above[pair], tied[pair] = _standing(counted, row, above_seen, found)
            else:
                above[pair] = end - first - found
                tied[pair] = unseen[request] - above[pair]

        top_end = filled + top
        for row in counted.best_first[first:end]:
            if filled == top_end:
                break
            if not place_in_seen[counted.item[row]]:
                slots_above, size = _standing(counted, row, above_seen, found)
                item = int(counted.item[row])
                filled = add_top_row(first_items, filled, (request, item, slots_above, size))

        for item in seen.leaving.item[seen.leaving.starts[request] : seen.leaving.starts[request + 1]]:
            seen_count -= 1
            last_item = seen_now[seen_count]  # It takes the place of the one that leaves.
            seen_now[place_in_seen[item] - 1] = last_item
            place_in_seen[last_item] = place_in_seen[item]
            place_in_seen[item] = 0
    return above, tied, first_items[:, :filled]


def _standing(counted: _Counted, row: int, above_seen: Ints, found: int) -> tuple[int, int]:
    """Return the slots above a row and the size of its tie, once the seen items have left."""
    seen_above = int(np.searchsorted(above_seen[:found], counted.above[row]))
    seen_tied = int(np.searchsorted(above_seen[:found], counted.above[row] + np.int32(1))) - seen_above
    return int(counted.above[row]) - seen_above, int(counted.tied[row]) - seen_tied


class ByCounts:
    """A ranker in which each request adds up the counts of some keys: its seed items, or its user."""

    def __init__(self, rankings: CountedRankings, keys_of: Callable[[Batch], Pairs]) -> None:
        self._rankings, self._keys_of = rankings, keys_of

    def place(self, batch: Batch, depth: int | None, top: int = 0) -> Placements:
        keys = self._keys_of(batch)
        rows = np.bincount(keys.request, self._rankings.pairs.counts[keys.item], len(batch)).astype(int)
        rows = np.where(keys.counts == 1, np.minimum(rows, top), rows)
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
        sums = _summed(several.request[pairs.request], pairs.item, rankings.counts[rows], len(batch))
        added = CountedRankings(sums, batch.catalogue.size).place(batch, np.arange(len(batch)), top)
        top_of_single = single.top and single.top[is_single[single.top.request]]
        return replace(single, served=is_single, top=top_of_single).or_else(added, batch)


def _summed(key: Ints, item: Ints, count: Floats, keys: int) -> Scores:
    """Return the sum of the counts of each distinct key and item."""
    pair, row = np.unique(pair_keys(key, item), return_inverse=True)
    return Scores(Pairs.from_keys(pair, keys), np.bincount(row, count, len(pair)).astype(np.float64))
