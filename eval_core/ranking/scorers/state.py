"""What the kernel reads and updates while a group of requests sweeps the catalogue.

Items are known here by their **column**: their position in the order in which they are tried.
"""

from typing import NamedTuple, Self

import numpy as np

from eval_core.common.arrays import Bools, Floats, Ints, Numbers, order_within, ranges, runs, starts_run
from eval_core.ranking.pairs import Pairs, pair_keys
from eval_core.ranking.placements import Top


class Tile(NamedTuple):
    """The scores of some requests for a run of columns."""

    users: Ints
    start: int
    stop: int
    scores: Numbers  # a row per request, padded to a multiple of LANES; the kernel writes to it
    slack: Floats  # per row: how far a score may be from the exact one
    # Where there is slack, an exact score is the dot product of these.
    user_vectors: Floats  # per request of the group
    item_vectors: Floats  # per column of the tile


class Hidden(NamedTuple):
    """The columns that are no rivals: each request's seen and relevant items, in order."""

    column: Ints
    next: Ints  # per request: their first row that the sweep has not passed
    end: Ints

    @classmethod
    def of(cls, *columns: Pairs) -> Self:
        keys = np.sort(np.concatenate([pair_keys(pairs.request, pairs.item) for pairs in columns]))
        starts = np.searchsorted(keys, np.arange(columns[0].requests + 1) << 32)
        return cls(keys.astype(np.int32), starts[:-1].copy(), starts[1:])


class Levels(NamedTuple):
    """The distinct scores of each request's relevant items, best first, and the items counted so far.

    A level spans the scores from `low` to `high`. They differ only for a function with rounding noise.
    """

    low: Floats
    high: Floats
    between: Ints  # items above this level and below the one before
    tied: Ints  # items on this level
    first: Ints  # per request: their best level
    end: Ints  # per request: their levels from here on are known to be too deep
    counted: Ints  # per request: the sum of `between` and `tied` from `first` to `end`

    @classmethod
    def of(cls, pairs: Pairs, scores: Floats, noise: Floats) -> tuple[Self, Ints]:
        """The levels, and each pair's. Scores whose ranges of noise touch share a level."""
        order = order_within(pairs.request, -scores)
        low, high = (scores - noise)[order], (scores + noise)[order]
        opens = starts_run(pairs.request)
        opens[1:] |= high[1:] < low[:-1]
        level = np.cumsum(opens) - 1
        row, size = runs(level)
        starts = np.searchsorted(row, pairs.starts)
        level_of_pair = np.empty_like(level)
        level_of_pair[order] = level
        counts = np.zeros_like(size), size, starts[:-1].copy(), starts[1:].copy(), pairs.counts.copy()
        return cls(low[row + size - 1], high[row], *counts), level_of_pair

    def places(self, request: Ints, level: Ints, depth: int) -> tuple[Ints, Ints]:
        """`above` and `tied` for items on these levels. Anything too deep gets `depth` and 0."""
        before = np.concatenate([[0], np.cumsum(self.between + self.tied)])
        above = before[level] - before[self.first[request]] + self.between[level]
        placed = (level < self.end[request]) & (above < depth)
        return np.where(placed, above, depth), np.where(placed, self.tied[level], 0)


class Leaders(NamedTuple):
    """Each request's k best items so far, by score and then by id as text."""

    score: Floats  # requests × k; -inf in an empty slot
    column: Ints
    left_out: Ints  # per request: items that tie with the last leader and found no slot
    text_rank: Ints  # per column

    @classmethod
    def none(cls, requests: int, k: int, text_rank: Ints) -> Self:
        slots = (requests, k)
        return cls(
            np.full(slots, -np.inf), np.zeros(slots, np.int32), np.zeros(requests, np.int64), text_rank
        )

    def top(self, requests: Ints, codes: Ints) -> Top:
        """The leaders, under these requests' indices and these columns' codes."""
        filled: Bools = self.score > -np.inf
        counts = filled.sum(axis=1)
        request, slot = np.repeat(np.arange(len(requests)), counts), ranges(0, counts)
        first, size = runs(request, self.score[filled])
        at_cutoff = slot[first] + size == self.score.shape[1]
        tied = size + at_cutoff * self.left_out[request[first]]
        above = np.repeat(slot[first], size)
        return Top(
            requests[request].astype(np.int32), codes[self.column[filled]], above, np.repeat(tied, size)
        )


class Standings(NamedTuple):
    """All that is known of a group's rankings so far."""

    hidden: Hidden
    levels: Levels
    leaders: Leaders
    depth: int
    floor: Floats  # per request: the lowest score that could still change anything; inf once they are settled
