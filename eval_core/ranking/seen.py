"""The items that leave each request's ranking, stored without a copy of the history for every request."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from eval_core.common.arrays import Bools, Indices, Ints, as_indices, grouped, ranges, runs
from eval_core.common.loops import expect_steps, loop
from eval_core.ranking.pairs import Pairs, Sets


class Changes(NamedTuple):
    """How the seen items change from one request to the next. A loop follows these to know what is seen."""

    entering: Sets  # the items that are seen from this request on
    leaving: Sets  # those that no later request sees, unless they enter again


@dataclass(frozen=True)
class Seen:
    """Spells: an item is seen from one request through a later one. No two spells of an item overlap."""

    spells: Sets  # by their first request
    last: Ints | None = None  # per spell, its last request; None where that is its first

    @classmethod
    def of(cls, items: Pairs | Sets, group: Ints | None = None) -> Self:
        """Take the items of each request. With `group`, take those of groups whose requests lie together."""
        sets = items.sets if isinstance(items, Pairs) else items
        if group is None:
            return cls(sets)
        first, size = runs(group)
        sets = sets.of_groups(group[first])
        counts = np.zeros(len(group) + 1, dtype=np.int64)
        counts[first + 1] = sets.counts
        return cls(Sets(np.cumsum(counts), sets.item), np.repeat(first + size - 1, sets.counts))

    @classmethod
    def of_spells(cls, item: Ints, first: Ints, last: Ints, requests: int) -> Self:
        """Take spells in any order."""
        starts, rows = grouped(first, np.arange(len(first)), requests)
        return cls(Sets(starts, as_indices(item.take(rows))), last.take(rows))

    @cached_property
    def changes(self) -> Changes:
        if self.last is None:
            return Changes(self.spells, self.spells)
        return Changes(self.spells, Sets.of(self.last, self.spells.item, self.spells.groups))

    @cached_property
    def counts(self) -> Ints:
        """Seen items per request."""
        entering, leaving = self.changes
        return entering.starts[1:] - leaving.starts[:-1]

    @cached_property
    def pairs(self) -> Pairs:
        """A copy for every request. Take it only of requests whose `counts` are known to be bounded."""
        request = self.spells.group_of_rows()
        item = self.spells.item.view(np.int32)
        if self.last is not None:
            lengths = self.last - request + 1
            request, item = ranges(request, lengths), np.repeat(item, lengths)
        return Pairs.of(request, item, self.spells.groups)

    def count_below(self, code: int) -> Ints:
        """Return how many of each request's seen items have a lower code."""
        entering, leaving = (sets.count_where(sets.item < code) for sets in self.changes)
        return np.cumsum(entering - leaving) + leaving

    def holds(self, request: Ints, item: Ints) -> Bools:
        """Return whether each row is seen. The rows are in the order of their requests."""
        if not len(self.spells.item):
            return np.zeros(len(item), dtype=bool)
        codes = int(max(item.max(initial=0), self.spells.item.max(initial=0))) + 1
        return _are_seen(self.changes, request.astype(np.int32, copy=False), item, codes)

    def of_requests(self, requests: Ints) -> "Seen":
        """Return what these requests have seen. They are in rising order."""
        if self.last is None or not len(requests):
            return Seen(self.spells.of_groups(requests))
        # Only this stretch of the spells can reach the requests.
        start = int(np.searchsorted(self._latest_so_far, requests[0]))
        end = int(self.spells.starts[requests[-1] + 1])
        first = np.searchsorted(self.spells.starts[requests + 1], np.arange(start, end), "right")
        last = np.searchsorted(requests, self.last[start:end], "right") - 1
        kept = np.flatnonzero(first <= last)
        return Seen.of_spells(
            self.spells.item[start + kept].view(np.int32), first[kept], last[kept], len(requests)
        )

    def of_each(self, requests: Ints, is_kept: Bools) -> Sets:
        """Return a copy of what each of these requests has seen, of the items that are kept. They are in any order."""
        first = self.spells.starts[requests]
        if self.last is not None:
            first = np.searchsorted(self._latest_so_far, requests)
        rows = int(self.counts[requests].sum())
        expect_steps(rows)
        return Sets(*_seen_by_each(self.spells, self.last, requests, first, is_kept, rows))

    @cached_property
    def _latest_so_far(self) -> Ints:
        assert self.last is not None
        return np.maximum.accumulate(self.last)


@loop
def _seen_by_each(
    spells: Sets, last: Ints | None, requests: Ints, first_spell: Ints, is_kept: Bools, rows: int
) -> tuple[Ints, Indices]:
    starts = np.zeros(len(requests) + 1, np.int64)
    items = np.empty(rows + 1, np.uint32)
    filled = 0
    for number in range(len(requests)):
        for spell in range(first_spell[number], spells.starts[requests[number] + 1]):
            item = spells.item[np.uint64(spell)]
            items[np.uint64(filled)] = item
            filled += is_kept[item] & (True if last is None else last[spell] >= requests[number])
        starts[number + 1] = filled
    return starts, items[:filled].copy()


@loop
def _are_seen(changes: Changes, request_of: Ints, item_of: Ints, codes: int) -> Bools:
    entering, leaving = changes
    is_seen = np.zeros(codes + 1, np.bool_)  # UNKNOWN, as an index, is the last
    answers = np.zeros(len(item_of), np.bool_)
    row = 0
    for request in range(len(entering.starts) - 1):
        for item in entering.item[entering.starts[request] : entering.starts[request + 1]]:
            is_seen[item] = True
        while row < len(item_of) and request_of[row] == request:
            answers[row] = is_seen[item_of[row]]
            row += 1
        for item in leaving.item[leaving.starts[request] : leaving.starts[request + 1]]:
            is_seen[item] = False
    return answers
