"""One ranking of the catalogue that all requests share, as `popular` and `random` give."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from eval_core.common.arrays import Bools, Floats, Indices, Ints, Numbers, looked_up
from eval_core.common.loops import expect_steps, loop
from eval_core.ranking.batch import Batch, Catalogue
from eval_core.ranking.pairs import Pairs, Sets
from eval_core.ranking.placements import Placements, Top, add_top_row
from eval_core.ranking.seen import Changes

# Seen items are counted by level, and also by block of 2^this levels, so that few counts add up to any total.
_BLOCK_BITS = 5


class _Levels(NamedTuple):
    """The items of one score are a level. Those outside the catalogue are a last one, which is not ranked."""

    of_item: Indices
    above: Ints  # per level: the items of better levels
    size: Ints

    @classmethod
    def of(cls, of_item: Ints | Indices, size: Ints) -> "_Levels":
        """Take the sizes of the levels that are ranked."""
        return cls(of_item.astype(np.uint32, copy=False), np.append(0, np.cumsum(size)), np.append(size, 0))


class SharedRanking:
    """One ranking of the whole catalogue for every request."""

    def __init__(self, score: Numbers, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        _, level, size = np.unique(-score[: catalogue.size], return_inverse=True, return_counts=True)
        level = np.pad(level, (0, len(catalogue.items) - catalogue.size), constant_values=len(size))
        self._levels = _Levels.of(level, size)

    def place(self, batch: Batch, depth: int | None = None, top: int = 0) -> Placements:
        served = np.ones(len(batch), dtype=bool)
        if len(self._levels.size) == 2 and not top:  # The whole catalogue ties, so only its size matters.
            tied = looked_up(batch.unseen.astype(np.int32), batch.relevant.request)
            tied *= batch.relevant.item < self._catalogue.size
            return Placements(np.zeros_like(tied), tied, batch.unseen, served)
        best_first = self._best_first if top else np.empty(0, dtype=np.int32)
        levels = self._levels
        if batch.offer:
            of_item, size, best_first = _among(levels, self._best_first, batch.offer.is_offered)
            levels = _Levels.of(of_item, size)
        top_counts = np.minimum(batch.unseen, top)
        expect_steps(int(top_counts.sum()))
        above, tied, first_items = _place(
            levels,
            best_first,
            batch.relevant.sets,
            batch.seen.changes,
            top_counts,
            int(top_counts.sum()),
        )
        return Placements(above, tied, batch.unseen, served, Top(*first_items) if top else None)

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        above = self._levels.above[self._levels.of_item[pairs.item]]
        return np.where(pairs.item < self._catalogue.size, -1.0 - above, np.nan)

    @cached_property
    def _best_first(self) -> Ints:
        """Codes from best to worst, and within a level by id as text."""
        return np.lexsort((self._catalogue.text_rank, self._levels.of_item)).astype(np.int32)


@loop
def _among(levels: _Levels, best_first: Ints, is_offered: Bools) -> tuple[Indices, Ints, Ints]:
    """Return each item's level if only the offered ones are ranked, those levels' sizes, and their items in order."""
    offered = np.empty(len(best_first) + 1, np.int32)
    size = np.zeros(len(levels.size), np.int64)
    renumbered = np.empty(len(levels.size), np.uint32)
    count = filled = 0
    for level in range(len(levels.size) - 1):
        level_start = filled
        for row in range(levels.above[level], levels.above[level + 1]):
            item = best_first[np.uint64(row)]
            offered[np.uint64(filled)] = item
            filled += is_offered[np.uint32(item)]
        size[count] = filled - level_start
        renumbered[level] = count
        count += filled > level_start
    renumbered[-1] = count
    of_item = np.empty(len(is_offered), np.uint32)
    for code in range(len(of_item)):
        of_item[code] = renumbered[levels.of_item[code] if is_offered[code] else np.uint32(len(size) - 1)]
    return of_item, size[:count], offered[:filled]


class _SeenCounts(NamedTuple):
    """How many of one request's seen items there are."""

    by_item: Ints
    by_level: Ints
    by_block: Ints


@loop
def _place(
    levels: _Levels, best_first: Ints, relevant: Sets, seen: Changes, top_counts: Ints, top_rows: int
) -> tuple[Ints, Ints, Ints]:
    """Return each relevant pair's slots above and size of tie, and the columns of `Top`."""
    above = np.zeros(len(relevant.item), np.int32)
    tied = np.zeros(len(relevant.item), np.int32)
    first_items = np.empty((4, top_rows), np.int32)
    filled = 0
    counts = _SeenCounts(
        np.zeros(len(levels.of_item), np.int8),
        np.zeros(len(levels.size), np.int32),
        np.zeros((len(levels.size) >> _BLOCK_BITS) + 1, np.int32),
    )
    for request in range(len(top_counts)):
        _count(counts, levels, seen.entering, request, 1)
        for pair in range(relevant.starts[request], relevant.starts[request + 1]):
            level = int(levels.of_item[relevant.item[pair]])
            if levels.size[level]:
                above[pair] = levels.above[level] - _seen_above(counts, level)
                tied[pair] = levels.size[level] - counts.by_level[level]

        top_start = filled
        top_end = filled + top_counts[request]
        level = 0
        while filled < top_end:
            slots_above = filled - top_start
            unseen = levels.size[level] - counts.by_level[level]
            level_end = min(filled + unseen, top_end)
            row = levels.above[level]
            while filled < level_end:
                item = int(best_first[np.uint64(row)])
                is_unseen = counts.by_item[np.uint64(item)] == 0
                filled = add_top_row(first_items, filled, (request, item, slots_above, unseen), is_unseen)
                row += 1
            level += 1
        _count(counts, levels, seen.leaving, request, -1)
    return above, tied, first_items


def _count(counts: _SeenCounts, levels: _Levels, items: Sets, request: int, change: int) -> None:
    for item in items.item[items.starts[request] : items.starts[request + 1]]:
        level = levels.of_item[item]
        counts.by_item[item] += change
        counts.by_level[level] += change
        counts.by_block[level >> _BLOCK_BITS] += change


def _seen_above(counts: _SeenCounts, level: int) -> int:
    block = level >> _BLOCK_BITS
    seen = 0
    for count in counts.by_block[:block]:
        seen += count
    for count in counts.by_level[block << _BLOCK_BITS : level]:
        seen += count
    return seen
