"""Seeded draws of negatives.

A request's draw depends only on the seed, their id as text, and the ids and weights of their eligible items.
All arithmetic is on integers, with no library's random generator, so no upgrade can change it.
"""

from functools import cached_property

import numpy as np

from eval_core.common.arrays import Ints, ranges, slices_of_weight, starts_run
from eval_core.common.hashes import Bits, hash_ids, splitmix64
from eval_core.common.parallel import in_parallel
from eval_core.ranking.batch import Batch, Catalogue
from eval_core.ranking.pairs import Pairs, pair_keys

_PAIRS_AT_ONCE = 1 << 16  # so that the working arrays stay in the processor's cache
_ITEM_BITS = (1 << 32) - 1


class Sampler:
    """Draws without replacement: each next item with a chance proportional to its weight among those left.

    Items lie along a line in the order of their ids as text, each as long as its weight: 1, or if
    `weighted` its popularity + 1. A draw is a random point on what is left of that line.
    """

    def __init__(self, catalogue: Catalogue, weighted: bool, seed: int) -> None:
        self._seed = seed
        self._codes = np.argsort(catalogue.text_rank[: catalogue.size])
        self._weights = catalogue.popularity.astype(np.int64) * weighted + 1

    def draw(self, batch: Batch, size: int) -> Pairs:
        """Return `size` of each request's negatives, or all of them where there are fewer."""
        if batch.shelves is None:
            return self._whole_line.draw(batch, size)
        keys = [np.empty(0, dtype=np.int64)]
        for requests, _, shelf in batch.by_shelf():
            assert shelf.offer
            codes = self._codes[shelf.offer.is_offered[self._codes]]
            drawn = _Line(codes, self._weights, self._seed).draw(shelf, size)
            keys.append(pair_keys(requests[drawn.request], drawn.item))
        return Pairs.from_keys(np.sort(np.concatenate(keys)), len(batch))

    @cached_property
    def _whole_line(self) -> "_Line":
        return _Line(self._codes, self._weights, self._seed)


class _Line:
    """Some items, end to end. `weights` is by code."""

    def __init__(self, codes: Ints, weights: Ints, seed: int) -> None:
        self._seed = seed
        self._codes = codes
        self._positions = np.full(len(weights), -1)
        self._positions[codes] = np.arange(len(codes))
        self._weight = weights[codes]
        self._end = np.cumsum(self._weight)
        self._start = self._end - self._weight
        self._length = int(self._weight.sum())
        # The item at every 2^shift-th point of the line, which spares most points a binary search.
        self._shift = (self._length // (8 * len(codes) + 1)).bit_length()
        self._guide = np.searchsorted(self._end, np.arange(0, self._length, 1 << self._shift), "right")

    def draw(self, batch: Batch, size: int) -> Pairs:
        wanted = np.minimum(batch.negatives, min(size, batch.catalogue.size))
        streams = hash_ids(batch.user_ids if batch.request_ids is None else batch.request_ids, self._seed)

        def draw_for(requests: slice) -> Ints:
            numbers = np.arange(requests.start, requests.stop)
            both = batch.relevant.of_requests(numbers)[0], batch.seen.of_requests(numbers).pairs
            blocked = np.concatenate([self._keys(pairs) for pairs in both])
            drawn = self._draw(streams[requests], wanted[requests], blocked)
            return np.sort(pair_keys(drawn >> 32, self._codes[drawn & _ITEM_BITS])).astype(np.int32)

        groups = slices_of_weight(wanted + batch.relevant.counts + batch.seen.counts, _PAIRS_AT_ONCE)
        items = np.concatenate([np.empty(0, dtype=np.int32), *in_parallel(draw_for, groups)])
        return Pairs(np.repeat(np.arange(len(batch), dtype=np.int32), wanted), items, len(batch))

    def _keys(self, pairs: Pairs) -> Ints:
        """Return the pairs whose item is on the line, as keys of a request and a position."""
        position = self._positions[pairs.item]
        return pair_keys(pairs.request, position)[position >= 0]

    def _draw(self, streams: Bits, wanted: Ints, blocked: Ints) -> Ints:
        """Each round throws a point per missing item. Repeats are lost, and all that was hit is blocked.

        So heavy items leave the line early, and a few rounds do however uneven the weights are.
        """
        missing, thrown = wanted.copy(), np.zeros_like(wanted)
        drawn = [blocked[:0]]
        while missing.any():
            blocked = np.sort(np.concatenate([blocked, drawn[-1]]))
            blocked = blocked[(missing > 0)[blocked >> 32]]
            bits = splitmix64(np.repeat(streams, missing), ranges(thrown + 1, missing))
            hit = self._hit(bits, missing, blocked)
            drawn.append(hit[starts_run(hit)])
            thrown += missing
            missing -= np.diff(_first_rows(drawn[-1], len(missing)))
        return np.concatenate(drawn)

    def _hit(self, bits: Bits, throws: Ints, blocked: Ints) -> Ints:
        """The sorted keys of the items that the points fall on, for requests with these numbers of throws."""
        # Lay all the requests' lines end to end, and cut the blocked items out.
        position = blocked & _ITEM_BITS
        cut = np.concatenate([[0], np.cumsum(self._weight[position])])
        cuts_at = (blocked >> 32) * self._length + self._start[position] - cut[:-1]
        bounds = np.arange(len(throws) + 1) * self._length - cut[_first_rows(blocked, len(throws))]
        request = np.repeat(np.arange(len(throws)), throws)
        points = np.sort(bounds[request] + (bits >> 1).view(np.int64) % np.diff(bounds)[request])
        points += cut[np.searchsorted(cuts_at, points, "right")] - request * self._length
        return pair_keys(request, self._item_at(points))

    def _item_at(self, points: Ints) -> Ints:
        position: Ints = self._guide[points >> self._shift]
        further = np.flatnonzero(self._end[position] <= points)
        position[further] = np.searchsorted(self._end, points[further], "right")
        return position


def _first_rows(sorted_keys: Ints, requests: int) -> Ints:
    return np.searchsorted(sorted_keys, np.arange(requests + 1) << 32)
