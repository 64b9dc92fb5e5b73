"""Shelves: requests of one audience, close in time, which are ranked together on the items that they may be shown.

A ranker leaves out what is not on a shelf once for all its requests. The few items that come or go meanwhile are
hidden as seen items are. So no work grows with requests × ineligible items.
"""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from eval_core.common.arrays import Bools, Ints, order_within, runs, slices_of_weight, starts_run
from eval_core.ranking.eligibility import Eligibility, Periods
from eval_core.ranking.pairs import Pairs, Sets
from eval_core.ranking.seen import Seen

# A shelf ends where its requests × the changes among its items reach this, or its requests' seen items do.
_MOST_GAPS = 1 << 21
_MOST_SEEN = 1 << 22
# A batch keeps its shelves for the next model, unless they hold more numbers than this.
_MOST_KEPT = 1 << 25


@dataclass(frozen=True)
class Offer:
    """What the requests of a shelf may be shown."""

    is_offered: Bools  # per code: whether any of them may be shown the item
    gaps: Seen  # the offered items that some of them may not

    def of_requests(self, requests: Ints) -> "Offer":
        return Offer(self.is_offered, self.gaps.of_requests(requests))


@dataclass(frozen=True)
class Shelf:
    requests: Ints  # of the batch, in the order of time
    offer: Offer
    hidden: Seen  # the offered items that leave each request's ranking: the gaps, and what it has seen


@dataclass(frozen=True)
class Shelves:
    """The shelves of one batch. All arrays have an entry per request."""

    eligibility: Eligibility
    audience: Ints
    time: Ints
    seen: Seen
    codes: int

    def __iter__(self) -> Iterator[Shelf]:
        return self._made() if self.kept is None else iter(self.kept)

    @cached_property
    def kept(self) -> list[Shelf] | None:
        """All the shelves, or None if they are too large to keep."""
        shelves = []
        numbers = 0
        for shelf in self._made():
            shelves.append(shelf)
            numbers += self.codes + len(shelf.hidden.spells.item)
            if numbers > _MOST_KEPT:
                return None
        return shelves

    def _made(self) -> Iterator[Shelf]:
        order = order_within(self.audience, self.time)
        for first, size in zip(*runs(self.audience[order]), strict=True):
            yield from self._of_audience(order[first : first + size])

    def _of_audience(self, requests: Ints) -> Iterator[Shelf]:
        time = self.time[requests]
        audience = int(self.audience[requests[0]])
        is_steady, periods = self.eligibility.during(audience, int(time[0]), int(time[-1]), self.codes)
        changing = _in_requests(periods, time)
        bounds = {*_bounds_by_changes(changing, len(requests))}
        bounds.update(part.start for part in slices_of_weight(self.seen.counts[requests], _MOST_SEEN))
        for first, end in pairwise(sorted(bounds)):
            offer = _offer(is_steady, changing, first, end)
            seen = self.seen.of_each(requests[first:end], offer.is_offered)
            yield Shelf(requests[first:end], offer, _hidden(seen, offer.gaps))


def _in_requests(periods: Periods, time: Ints) -> Periods:
    """Return the periods as runs of requests, whose times these are."""
    first = np.searchsorted(time, periods.start)
    end = np.searchsorted(time, periods.end)
    has_request = first < end
    return Periods(periods.key[has_request], first[has_request], end[has_request]).merged()


def _bounds_by_changes(changing: Periods, requests: int) -> list[int]:
    """Return the first request of each shelf, and lastly the number of requests."""
    changes_so_far = np.cumsum(np.bincount(np.append(changing.start, changing.end), minlength=requests + 1))
    bounds = [0]

    def gaps_through(last: int) -> int:
        first = bounds[-1]
        return (last + 1 - first) * int(changes_so_far[last] - changes_so_far[first])

    while bounds[-1] < requests:
        bounds.append(bisect_right(range(requests), _MOST_GAPS, lo=bounds[-1], key=gaps_through))
    return bounds


def _offer(is_steady: Bools, changing: Periods, first: int, end: int) -> Offer:
    """Return the offer to the requests from `first` up to `end`."""
    requests = end - first
    rows = np.flatnonzero((changing.start < end) & (changing.end > first))
    if not len(rows):
        return Offer(is_steady, Seen.of(Pairs.none(requests)))
    item = changing.key[rows]
    is_offered = is_steady.copy()
    is_offered[item] = True

    # An item has a gap before each of its periods, and one after the last. Some are empty.
    period_start = changing.start[rows] - first
    period_end = changing.end[rows] - first
    is_first = starts_run(item)
    is_last = np.roll(is_first, -1)
    gap_item = np.append(item, item[is_last])
    gap_start = np.append(np.where(is_first, 0, np.roll(period_end, 1)), period_end[is_last])
    gap_end = np.append(period_start, np.full(is_last.sum(), requests))
    is_gap = gap_start < gap_end
    gaps = Seen.of_spells(gap_item[is_gap], gap_start[is_gap], gap_end[is_gap] - 1, requests)
    return Offer(is_offered, gaps)


def _hidden(seen: Sets, gaps: Seen) -> Seen:
    if gaps.last is None:  # There are none.
        return Seen(seen)
    request = seen.group_of_rows()
    is_eligible = ~gaps.holds(request, seen.item.view(np.int32))
    request = request[is_eligible]
    return Seen.of_spells(
        np.append(gaps.spells.item, seen.item[is_eligible]).view(np.int32),
        np.append(gaps.spells.group_of_rows(), request),
        np.append(gaps.last, request),
        seen.groups,
    )
