"""What the kernel reads and updates while a group of users sweeps the catalogue.

Items are known here by their **column**: their position in the order in which they are tried.
"""

from typing import NamedTuple, Self

import numpy as np

from eval_core.arrays import Bools, Floats, Ints, Numbers, order_within, ranges, runs, starts_run
from eval_core.ranking.batch import Pairs, pair_keys
from eval_core.ranking.placements import Top


class Tile(NamedTuple):
    """The scores of some users for a run of columns."""

    users: Ints
    start: int
    stop: int
    scores: Numbers  # a row per user, padded to a multiple of LANES; the kernel writes to it
    slack: Floats  # per row: how far a score may be from the exact one
    # Where there is slack, an exact score is the dot product of these.
    user_vectors: Floats  # per user of the group
    item_vectors: Floats  # per column of the tile


class Hidden(NamedTuple):
    """The columns that are no rivals: each user's seen and relevant items, in order."""

    column: Ints
    next: Ints  # per user: their first row that the sweep has not passed
    end: Ints

    @classmethod
    def of(cls, *columns: Pairs) -> Self:
        keys = np.sort(np.concatenate([pair_keys(pairs.user, pairs.item) for pairs in columns]))
        starts = np.searchsorted(keys, np.arange(columns[0].users + 1) << 32)
        return cls(keys.astype(np.int32), starts[:-1].copy(), starts[1:])


class Levels(NamedTuple):
    """The distinct scores of each user's relevant items, best first, and the items counted so far.

    A level spans the scores from `low` to `high`. They differ only for a function with rounding noise.
    """

    low: Floats
    high: Floats
    between: Ints  # items above this level and below the one before
    tied: Ints  # items on this level
    first: Ints  # per user: their best level
    end: Ints  # per user: their levels from here on are known to be too deep
    counted: Ints  # per user: the sum of `between` and `tied` from `first` to `end`

    @classmethod
    def of(cls, pairs: Pairs, scores: Floats, noise: Floats) -> tuple[Self, Ints]:
        """The levels, and each pair's. Scores whose ranges of noise touch share a level."""
        order = order_within(pairs.user, -scores)
        low, high = (scores - noise)[order], (scores + noise)[order]
        opens = starts_run(pairs.user)
        opens[1:] |= high[1:] < low[:-1]
        level = np.cumsum(opens) - 1
        row, size = runs(level)
        starts = np.searchsorted(row, pairs.starts)
        level_of_pair = np.empty_like(level)
        level_of_pair[order] = level
        counts = np.zeros_like(size), size, starts[:-1].copy(), starts[1:].copy(), pairs.counts.copy()
        return cls(low[row + size - 1], high[row], *counts), level_of_pair

    def places(self, user: Ints, level: Ints, depth: int) -> tuple[Ints, Ints]:
        """`above` and `tied` for items on these levels. Anything too deep gets `depth` and 0."""
        before = np.concatenate([[0], np.cumsum(self.between + self.tied)])
        above = before[level] - before[self.first[user]] + self.between[level]
        placed = (level < self.end[user]) & (above < depth)
        return np.where(placed, above, depth), np.where(placed, self.tied[level], 0)


class Leaders(NamedTuple):
    """Each user's k best items so far, by score and then by id as text."""

    score: Floats  # users × k; -inf in an empty slot
    column: Ints
    left_out: Ints  # per user: items that tie with the last leader and found no slot
    text_rank: Ints  # per column

    @classmethod
    def none(cls, users: int, k: int, text_rank: Ints) -> Self:
        slots = (users, k)
        return cls(np.full(slots, -np.inf), np.zeros(slots, np.int32), np.zeros(users, np.int64), text_rank)

    def top(self, users: Ints, codes: Ints) -> Top:
        """The leaders, under these users' indices and these columns' codes."""
        filled: Bools = self.score > -np.inf
        counts = filled.sum(axis=1)
        user, slot = np.repeat(np.arange(len(users)), counts), ranges(0, counts)
        first, size = runs(user, self.score[filled])
        at_cutoff = slot[first] + size == self.score.shape[1]
        tied = size + at_cutoff * self.left_out[user[first]]
        above = np.repeat(slot[first], size)
        return Top(users[user].astype(np.int32), codes[self.column[filled]], above, np.repeat(tied, size))


class Standings(NamedTuple):
    """All that is known of a group's rankings so far."""

    hidden: Hidden
    levels: Levels
    leaders: Leaders
    depth: int
    floor: Floats  # per user: the lowest score that could still change anything; inf once they are settled
