"""Placements → ties: the relevant items that share a place, from the top of each ranking down."""

from typing import NamedTuple

import numpy as np

from eval_core.common.arrays import Indices, Ints, as_indices
from eval_core.common.loops import loop
from eval_core.metrics.credit import Shapes
from eval_core.ranking.pairs import Sets
from eval_core.ranking.placements import Placements

UNLIMITED = 1 << 30  # more slots, or items, than any ranking has
_LOW_BITS = (1 << 32) - 1


class Ties(NamedTuple):
    """A row per tie that holds a relevant item. An item that ties with nothing is a tie too."""

    request: Indices
    others_above: Ints  # the slots above it that hold no relevant item
    others_tied: Ints
    relevant_above: Ints
    relevant_tied: Ints
    first: Ints  # its first row of `pairs`
    pairs: Indices  # each tie's relevant pairs, best first

    @classmethod
    def of(cls, ideal: Sets, placements: Placements, reach: "Reach") -> "Ties":
        """Group the placements of each request's pairs, which `ideal` holds best first."""
        above = placements.above.astype(np.int32, copy=False)
        tied = placements.tied.astype(np.int32, copy=False)
        return _as_ties(*_find_ties(ideal, above, tied, reach))

    @property
    def are_single(self) -> bool:
        """Whether every item has its place to itself, so that there is but one order."""
        return len(self.pairs) == len(self.request) and not self.others_tied.any()

    def shapes(self, rows: Ints, relevant: Ints | None) -> Shapes:
        """Return the shapes of these rows. `relevant` is by request."""
        relevant_above = self.relevant_above[rows].astype(np.int64)
        relevant_tied = self.relevant_tied[rows].astype(np.int64)
        return Shapes(
            above=relevant_above + self.others_above[rows],
            tied=relevant_tied + self.others_tied[rows],
            relevant_above=relevant_above,
            relevant_tied=relevant_tied,
            relevant=None if relevant is None else relevant[self.request[rows]],
        )

    def broken(self, depth: int, *, at_worst: bool) -> "Ties":
        """Return each member alone, in the best or the worst order of its tie, unless that puts it too deep."""
        return _as_ties(*_broken(self, depth, at_worst))


class Reach(NamedTuple):
    """Which ties are wanted, and what is known of each request's other candidates."""

    slots: int  # Those with so many slots above them are not wanted,
    relevant: int  # nor those with so many relevant items above them.
    above_unranked: Ints  # per request: the slots above the tie of all that its ranking left out
    others: Ints  # per request: its candidates that are not relevant


def _as_ties(columns: Ints, pairs: Indices) -> Ties:
    request, others_above, others_tied, relevant_above, relevant_tied, first = columns
    return Ties(as_indices(request), others_above, others_tied, relevant_above, relevant_tied, first, pairs)


@loop
def _find_ties(ideal: Sets, above: Ints, tied: Ints, reach: Reach) -> tuple[Ints, Indices]:
    columns = np.empty((6, len(ideal.item)), np.int32)
    pairs = np.empty(len(ideal.item), np.uint32)
    # One request's wanted pairs: the slots above each in the high bits, and its row of `ideal` in the low ones.
    wanted = np.empty(len(ideal.item) + 1, np.int64)
    ties = filled = 0
    for request in range(len(ideal.starts) - 1):
        rows = range(ideal.starts[request], ideal.starts[request + 1])
        count = 0
        for row in rows:
            # The next pair overwrites one that is not wanted, which is quicker than to branch.
            pair = ideal.item[np.uint64(row)]
            wanted[np.uint64(count)] = int(above[pair]) << 32 | row
            count += (tied[pair] > 0) & (above[pair] < reach.slots)
        _sort(wanted, count)
        if reach.above_unranked[request] < reach.slots:
            for row in rows:
                wanted[np.uint64(count)] = reach.above_unranked[request] << 32 | row
                count += tied[ideal.item[np.uint64(row)]] == 0

        before = 0
        while before < min(count, reach.relevant):
            slots_above = wanted[before] >> 32
            members = 0
            while before + members < count and wanted[before + members] >> 32 == slots_above:
                pairs[filled + members] = ideal.item[wanted[before + members] & _LOW_BITS]
                members += 1
            # A list can have more slots than there are other candidates: gaps and unknown items fill slots too.
            others_above = min(slots_above - before, reach.others[request])
            others_below = reach.others[request] - others_above
            size = tied[pairs[filled]]
            others_tied = min(size - members, others_below) if size else others_below
            _put(columns, ties, (request, others_above, others_tied, before, members, filled))
            ties += 1
            filled += members
            before += members
    return columns[:, :ties], pairs[:filled]


@loop
def _broken(ties: Ties, depth: int, at_worst: bool) -> tuple[Ints, Indices]:
    columns = np.empty((6, len(ties.pairs)), np.int32)
    pairs = np.empty(len(ties.pairs), np.uint32)
    filled = 0
    for tie in range(len(ties.request)):
        members = ties.relevant_tied[tie]
        before = ties.relevant_above[tie]
        others_above = ties.others_above[tie] + ties.others_tied[tie] * at_worst
        for turn in range(min(members, depth - others_above - before)):
            pairs[filled] = ties.pairs[ties.first[tie] + (members - 1 - turn if at_worst else turn)]
            _put(columns, filled, (int(ties.request[tie]), others_above, 0, before + turn, 1, filled))
            filled += 1
    return columns[:, :filled], pairs[:filled]


def _put(columns: Ints, row: int, tie: tuple[int, int, int, int, int, int]) -> None:
    at = np.uint64(row)
    columns[0, at], columns[1, at], columns[2, at], columns[3, at], columns[4, at], columns[5, at] = tie


def _sort(keys: Ints, count: int) -> None:
    """Sort the first keys. Shell's method suits the usual few, and many too."""
    gap = 1
    while 9 * gap < count:
        gap = 3 * gap + 1
    while gap:
        for unsorted in range(gap, count):
            key = keys[np.uint64(unsorted)]
            place = unsorted
            while place >= gap and keys[np.uint64(place - gap)] > key:
                keys[np.uint64(place)] = keys[np.uint64(place - gap)]
                place -= gap
            keys[np.uint64(place)] = key
        gap //= 3
