"""Top-k lists → placements."""

import numpy as np

from eval_core.common.arrays import Floats, Ints, Numbers, order_within, ranges, runs, starts_of, starts_run
from eval_core.common.ids import UNKNOWN
from eval_core.ranking.batch import Batch, Pairs, pair_keys
from eval_core.ranking.placements import Placements, Top


def best_first(score: Numbers) -> Numbers:
    """Scores as an order in which lower is better, with no loss of precision."""
    return -score if score.dtype.kind == "f" else ~score


def _lists_by_request(request: Ints, requests: int) -> Ints | None:
    """The row order that moves whole lists into the order of their requests, or None if a list is in pieces."""
    first, length = runs(request)
    if len(first) > requests or np.bincount(request[first]).max() > 1:
        return None
    by_request = np.argsort(request[first])
    return ranges(first[by_request], length[by_request])


class Lists:
    """One batch's lists, as rows in any order. In `order`, lower is better and equal values tie.

    With `ranked`, `order` is the position as served, from 0, and gaps stay gaps.
    """

    def __init__(self, request: Ints, item: Ints, order: Numbers, *, ranked: bool) -> None:
        # Lists are nearly always saved in order and without ties, which spares the sort.
        next_request, requests = request[1:] != request[:-1], int(request.max(initial=-1)) + 1
        untied = bool((next_request | (order[1:] > order[:-1])).all())
        in_order = untied or bool((next_request | (order[1:] >= order[:-1])).all())
        if not (in_order and (request[1:] >= request[:-1]).all()):
            rows = _lists_by_request(request, requests) if in_order else None
            if rows is None:
                rows, untied = order_within(request, order), False
            request, item, order = request.take(rows), item.take(rows), order.take(rows)
        self.request, self.item = request, item
        self._starts = starts_of(request, requests)
        self._tie_starts: Ints | None = None
        if not untied and not (new_tie := starts_run(request, order)).all():
            self._tie_starts = np.append(np.flatnonzero(new_tie), len(request))
        self._slots = self._served_slots(order) if ranked else None

    @classmethod
    def none(cls) -> "Lists":
        nothing = np.empty(0, dtype=np.int32)
        return cls(nothing, nothing, nothing, ranked=False)

    def place(self, batch: Batch, depth: int | None = None, top: int = 0) -> Placements:
        seen, _ = batch.seen.find(self.request, self.item)
        hits, pairs, repeats = self._best_copies(batch.relevant)
        above, tied = np.zeros((2, len(batch.relevant)), dtype=np.int64)
        above[pairs], tied[pairs] = self.standing(hits, seen)

        starts = np.pad(self._starts, (0, len(batch) + 1 - len(self._starts)), "edge")
        served = starts[1:] > starts[:-1]
        length = np.diff(starts)
        if self._slots is not None:
            length[served] = self._slots[starts[1:][served] - 1] + 1
        removed = np.bincount(self.request[seen], minlength=len(batch))
        counts = {
            "list_rows": len(self.request),
            "list_rows_seen": len(seen),
            # Read as unsigned, UNKNOWN is the highest code of all.
            "list_rows_outside_catalogue": int(
                np.count_nonzero(self.item.view(np.uint32) >= batch.catalogue.size)
            ),
            "list_rows_repeating_a_hit": repeats,
        }
        first_items = self._top(top, seen) if top else None
        return Placements(above, tied, length - removed, served, first_items, counts, removed)

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        rows, found, _ = self._best_copies(pairs)
        scores = np.full(len(pairs), -np.inf)
        scores[found] = -self.standing(rows, removed=rows[:0])[0]
        return scores

    def standing(self, rows: Ints, removed: Ints) -> tuple[Ints, Ints]:
        """The slots above each row and the size of its tie, once the `removed` rows have left."""
        first, end = rows, rows + 1
        if self._tie_starts is not None:
            tie = np.searchsorted(self._tie_starts, rows, side="right")
            first, end = self._tie_starts[tie - 1], self._tie_starts[tie]
        request = self.request[rows]
        starts = self._starts
        above = first - starts[request] if self._slots is None else self._slots[first].astype(np.int64)
        if not len(removed):
            return above, end - first
        before = np.searchsorted(removed, first)
        moved_up = before - np.searchsorted(removed, starts)[request]
        return above - moved_up, end - first - (np.searchsorted(removed, end) - before)

    def _served_slots(self, rank: Ints) -> Ints:
        """The slot of each row. Positions never overlap, so a long tie pushes later ranks down."""
        if self._tie_starts is None:
            return rank
        # A running maximum of rank − row, which the request's index in the high bits restarts for each request.
        offset = (self.request.astype(np.int64) << 40) - np.arange(len(rank))
        return np.maximum.accumulate(rank + offset) - offset

    def _best_copies(self, pairs: Pairs) -> tuple[Ints, Ints, int]:
        """The best row of each pair that is listed, which pair it is, and the number of further copies."""
        rows, found = pairs.find(self.request, self.item)
        if np.bincount(found).max(initial=1) == 1:
            return rows, found, 0
        best = np.sort(np.unique(found, return_index=True)[1])
        return rows[best], found[best], len(rows) - len(best)

    def _top(self, k: int, seen: Ints) -> Top:
        unseen = np.ones(len(self.request), dtype=bool)
        unseen[seen] = False
        rows = np.flatnonzero(unseen)
        if self._tie_starts is None:
            # Without ties, only a request's first k remaining rows can reach the first k positions.
            request = self.request[rows]
            rows = rows[np.concatenate([np.ones(min(k, len(rows)), dtype=bool), request[k:] != request[:-k]])]
        above, tied = self.standing(rows, seen)
        inside = np.flatnonzero(above < k)
        request, item = self.request[rows[inside]], self.item[rows[inside]]
        kept = item == UNKNOWN
        kept[np.unique(pair_keys(request, item + 1), return_index=True)[1]] = True
        return Top(request[kept], item[kept], above[inside][kept], tied[inside][kept])
