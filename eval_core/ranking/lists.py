"""Top-k lists → placements."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from eval_core.common.arrays import Floats, Ints, Numbers, order_within, ranges, runs, starts_run
from eval_core.common.ids import UNKNOWN
from eval_core.ranking.batch import Batch
from eval_core.ranking.pairs import Pairs, pair_keys
from eval_core.ranking.placements import Placements, Top, in_parts


def best_first(score: Numbers) -> Numbers:
    """Return scores as an order in which lower is better, with no loss of precision."""
    return -score if score.dtype.kind == "f" else ~score


@dataclass(frozen=True)
class Lists:
    """A list for each of some keys, such as the requests of a batch. Each list's rows are together, best first."""

    key: Ints  # per row
    item: Ints
    first: Ints  # per key: its first row
    length: Ints  # per key
    tie_starts: Ints | None = (
        None  # the first row of each tie, and lastly the number of rows; None without ties
    )
    slots: Ints | None = None  # per row: its position from 0, where ranks leave gaps
    scores: Numbers | None = None  # per row, where the model gave scores

    @classmethod
    def of(
        cls, keys: int, key: Ints, lengths: Ints | None, item: Ints, order: Numbers | None, *, ranked: bool
    ) -> Self:
        """Sort out rows in any order. With `lengths`, `key` has an entry for each run of so many rows.

        In `order`, lower is better and equal values tie. With `ranked` it is the position as served, from 0,
        and gaps stay gaps. None says that each run is in order.
        """
        run_key, lengths = (key[(found := runs(key))[0]], found[1]) if lengths is None else (key, lengths)
        key = key if len(key) == len(item) else np.repeat(key, lengths)
        in_order, untied = len(run_key) <= keys and np.bincount(run_key).max(initial=1) == 1, True
        if order is None and not in_order:
            order = ranges(0, lengths)
        if order is not None:
            # Lists are nearly always saved in order and without ties, which spares the sort.
            next_key = key[1:] != key[:-1]
            untied = in_order and bool((next_key | (order[1:] > order[:-1])).all())
            if not untied and not (in_order and (next_key | (order[1:] >= order[:-1])).all()):
                rows = order_within(key, order)
                key, item, order = key.take(rows), item.take(rows), order.take(rows)
                run_key, lengths = key[(found := runs(key))[0]], found[1]
        first, length = np.zeros((2, keys), dtype=np.int64)
        first[run_key], length[run_key] = np.cumsum(lengths) - lengths, lengths
        lists = cls(key, item, first, length)
        if order is None:
            return lists
        if not untied and not (new_tie := starts_run(key, order)).all():
            lists = replace(lists, tie_starts=np.append(np.flatnonzero(new_tie), len(key)))
        return (
            replace(lists, slots=lists._served_slots(order))
            if ranked
            else replace(lists, scores=best_first(order))
        )

    def of_keys(self, keys: Ints) -> "Lists":
        """Return a copy of each of these keys' lists, numbered in the order given. UNKNOWN gets none."""
        length = np.where(keys == UNKNOWN, 0, self.length[keys])
        rows, tie_starts = ranges(self.first[keys], length), None
        if self.tie_starts is not None:
            tie_starts = np.append(np.flatnonzero(self._starts_tie[rows]), len(rows))
        key = np.repeat(np.arange(len(keys), dtype=np.int32), length)
        slots, scores = (None if column is None else column[rows] for column in (self.slots, self.scores))
        return Lists(key, self.item[rows], np.cumsum(length) - length, length, tie_starts, slots, scores)

    def place(self, batch: Batch, depth: int | None = None, top: int = 0) -> Placements:
        """Place a batch whose requests are the keys. Seen and excluded items leave the lists."""
        seen, excluded = self.leaving(batch)
        leaving = np.sort(np.concatenate([seen, excluded])) if len(excluded) else seen
        placements = self.place_without(leaving, batch, top)
        # Read as unsigned, UNKNOWN is the highest code of all.
        outside = np.count_nonzero(self.item.view(np.uint32) >= batch.catalogue.size)
        removed_outside = np.count_nonzero(self.item[leaving] >= batch.catalogue.size)
        counts = {
            "list_rows": len(self.key),
            "list_rows_seen": len(seen),
            "list_rows_outside_catalogue": int(outside - removed_outside),
        }
        if batch.catalogue.is_excluded is not None:
            counts["list_rows_excluded"] = len(excluded)
        return replace(placements, counts=counts | placements.counts)

    def leaving(self, batch: Batch) -> tuple[Ints, Ints]:
        """Return the rows that were seen, and the other rows that the catalogue excludes."""
        seen = batch.seen.find(self.key, self.item)
        excluded = np.setdiff1d(batch.catalogue.excluded_rows(self.item), seen, assume_unique=True)
        return seen, excluded

    def place_without(self, leaving: Ints, batch: Batch, top: int) -> Placements:
        """Place a batch as if the lists lacked these rows, which are in rising order."""
        removed = np.bincount(self.key[leaving], minlength=len(batch))
        hits, pairs, repeats = self._best_copies(batch.relevant, leaving)
        above, tied = np.zeros((2, len(batch.relevant)), dtype=np.int64)
        above[pairs], tied[pairs] = self.standing(hits, leaving)
        if len(repeats) and self.tie_starts is not None:
            # An item does not tie with itself: its further copies in the tie come after it.
            own_ties = np.intersect1d(self._tie_of(hits), ties := self._tie_of(repeats))
            copies = np.bincount(ties[np.isin(ties, own_ties)], minlength=len(self.tie_starts))
            tied[pairs] -= copies[self._tie_of(hits)]

        served, length = self.length > 0, self.length.copy()
        if self.slots is not None:
            length[served] = self.slots[(self.first + self.length)[served] - 1] + 1
        counts = {"list_rows_repeating_a_hit": len(repeats)}
        first_items = self._top(top, leaving) if top else None
        return Placements(above, tied, length - removed, served, first_items, counts, removed)

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        rows, found, _ = self._best_copies(pairs, batch.catalogue.excluded_rows(self.item))
        scores, given = np.full(len(pairs), np.nan), self.scores
        # Very large whole numbers would round to false ties.
        is_exact = given is not None and (given.dtype.kind == "f" or np.abs(given).max(initial=0) < 2**53)
        scores[found] = (
            given[rows] if given is not None and is_exact else -1 - self.standing(rows, rows[:0])[0]
        )
        return scores

    def standing(self, rows: Ints, removed: Ints) -> tuple[Ints, Ints]:
        """Return the slots above each row and the size of its tie, once the `removed` rows have left."""
        first, end = rows, rows + 1
        if self.tie_starts is not None:
            tie = self._tie_of(rows)
            first, end = self.tie_starts[tie], self.tie_starts[tie + 1]
        key = self.key[rows]
        above = first - self.first[key] if self.slots is None else self.slots[first].astype(np.int64)
        if not len(removed):
            return above, end - first
        before = np.searchsorted(removed, first)
        above -= before - np.searchsorted(removed, self.first)[key]
        return above, end - first - (0 if self.tie_starts is None else np.searchsorted(removed, end) - before)

    def _tie_of(self, rows: Ints) -> Ints:
        assert self.tie_starts is not None
        return np.searchsorted(self.tie_starts, rows, side="right") - 1

    @cached_property
    def _starts_tie(self) -> Numbers:
        starts = np.zeros(len(self.key) + 1, dtype=bool)
        starts[self.tie_starts] = True
        return starts

    def _served_slots(self, rank: Ints) -> Ints:
        """Return the slot of each row. Positions never overlap, so a long tie pushes later ranks down."""
        if self.tie_starts is None:
            return rank
        # A running maximum of rank − row, which the list's number in the high bits restarts for each list.
        offset = (np.cumsum(starts_run(self.key)) << 40) - np.arange(len(rank))
        return np.maximum.accumulate(rank + offset) - offset

    def _best_copies(self, pairs: Pairs, removed: Ints) -> tuple[Ints, Ints, Ints]:
        """Return the best row of each pair that stays listed, which pair it is, and the rows of further copies."""
        rows, found = pairs.find(self.key, self.item)
        if len(removed):
            stays = np.searchsorted(removed, rows) == np.searchsorted(removed, rows, side="right")
            rows, found = rows[stays], found[stays]
        if starts_run(np.sort(found)).all():
            return rows, found, rows[:0]
        best = np.sort(np.unique(found, return_index=True)[1])
        return rows[best], found[best], np.delete(rows, best)

    def _top(self, k: int, removed: Ints) -> Top:
        # Each list ends at its k-th remaining row, unless later ones tie with that.
        kept_before = self.first - np.searchsorted(removed, self.first) + k
        end = np.minimum(
            self.first + self.length,
            kept_before + np.searchsorted(removed - np.arange(len(removed)), kept_before),
        )
        if self.tie_starts is not None:
            end = np.where(self.length > 0, self.tie_starts[np.searchsorted(self.tie_starts, end)], end)
        stays = np.ones(len(self.key), dtype=bool)
        stays[removed] = False
        rows = ranges(self.first, end - self.first)
        rows = rows[stays[rows]]
        top = Top(self.key[rows], self.item[rows], *self.standing(rows, removed), np.True_).first(k)
        keys = pair_keys(top.request, top.item + 1)
        in_order = np.sort(keys[top.item != UNKNOWN])
        if (in_order[1:] != in_order[:-1]).all():
            return top
        kept = top.item == UNKNOWN
        kept[np.unique(keys, return_index=True)[1]] = True
        return top[kept]


@dataclass(frozen=True)
class KeyedLists:
    """Lists as a ranker. They belong to the stored batch's requests, to its users, or to everyone."""

    lists: Lists
    by: str  # "request", "user" or "nobody"

    def place(self, batch: Batch, depth: int | None, top: int = 0) -> Placements:
        if (keys := self._keys(batch)) is None:
            return self.lists.place(batch, depth, top)
        return in_parts(batch, self.lists.length[keys], lambda part: self.of(part).place(part, depth, top))

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        return self.of(batch).score(batch, pairs)

    def of(self, batch: Batch) -> Lists:
        """Return a list for each request of the batch."""
        return self.lists if (keys := self._keys(batch)) is None else self.lists.of_keys(keys)

    def _keys(self, batch: Batch) -> Ints | None:
        if self.by == "nobody":
            return np.zeros(len(batch), dtype=np.int64)
        return batch.user if self.by == "user" and batch.user is not None else batch.position
