"""Lists → placements: each list is walked from the top, and every item in it is looked up by its code."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from eval_core.common.arrays import Bools, Floats, Indices, Ints
from eval_core.common.ids import UNKNOWN
from eval_core.common.loops import expect_steps, loop
from eval_core.ranking.batch import Batch, Catalogue
from eval_core.ranking.lists import Lists, Spans
from eval_core.ranking.pairs import Pairs, Sets
from eval_core.ranking.placements import Placements, Top, add_top_row, in_parts
from eval_core.ranking.seen import Changes

# What an item is to a request. Its role is the sum of those that apply.
_OUTSIDE = 1  # The catalogue lacks it. If the log knows it, as it does a seen item, it is also excluded.
_RELEVANT = 2
_FOUND = 4  # it is relevant, and stands higher in this list too
_IN_TOP = 8  # this request's top has it already
_EXCLUDED = 16
_SEEN = 32
_LEAVES = _EXCLUDED  # An item with this role or a higher one leaves the list.


@dataclass(frozen=True)
class KeyedLists:
    """Lists as a ranker."""

    lists: Lists
    # The key of a list: a "request" or "user" of the stored batch, a "row" of the batch that is asked about, a
    # "seed", or "nobody".
    by: str
    drops_excluded: bool = True

    def place(self, batch: Batch, depth: int | None = None, top: int = 0) -> Placements:
        if self.by == "row":  # Its lists are this batch's alone, so their tops need little further room.
            return self._place(batch, top)
        return in_parts(batch, self._most_in_top(self.spans(batch), top), lambda part: self._place(part, top))

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        lists = self.lists
        spans = self.spans(batch)
        expect_steps(int(spans.length.sum()))  # Requests may share a list.
        row = _best_rows(spans, lists.item, pairs.sets, len(batch.catalogue.items))
        row[batch.catalogue.excluded_rows(pairs.item)] = -1
        if not len(lists.item):
            return np.full(len(pairs), np.nan)
        # Very large whole numbers would round to false ties.
        if lists.scores is not None and (
            lists.scores.dtype.kind == "f" or np.abs(lists.scores).max() < 2**53
        ):
            scores = lists.scores.take(row).astype(float, copy=False)
        else:
            scores = -1.0 - lists.slots_above(row, spans.first[pairs.request])
        scores[row < 0] = np.nan
        return scores

    def listed(self, batch: Batch) -> tuple[Ints, Ints]:
        """Return the request and the item of each row of the batch's lists."""
        spans = self.spans(batch)
        return np.repeat(np.arange(len(batch)), spans.length), self.lists.item[spans.rows()]

    def spans(self, batch: Batch) -> Spans:
        """Return where each request's list lies."""
        if self.by == "row":
            return self.lists.spans
        if self.by == "nobody":
            return self.lists.spans.of_keys(np.zeros(len(batch), dtype=np.int64))
        if self.by == "seed":
            assert batch.seeds is not None
            return self.lists.spans.of_keys(batch.seeds.item)
        keys = batch.users if self.by == "user" else batch.positions
        return self.lists.spans.of_keys(keys)

    def _most_in_top(self, spans: Spans, top: int) -> Ints:
        return np.minimum(spans.length, top + self.lists.longest_tie - 1 if top else 0)

    def _place(self, batch: Batch, top: int) -> Placements:
        spans = self.spans(batch)
        roles = _usual_roles(batch.catalogue, self.drops_excluded)
        if batch.offer:
            is_ineligible = batch.catalogue.ineligible(batch.offer)
            roles[:-1] |= np.int8(_SEEN) * is_ineligible  # They leave as seen items do.
        list_rows = int(spans.length.sum())
        expect_steps(list_rows)
        top_rows = int(self._most_in_top(spans, top).sum())
        lists = self.lists
        found = _match(
            spans,
            lists.item,
            lists.above,
            batch.relevant.sets,
            batch.seen.changes,
            top,
            top_rows,
            role_of=roles,
        )
        first_items = replace(Top(*found.top), from_list=np.True_) if top else None
        counts = {
            "list_rows": list_rows,
            "list_rows_seen": int(found.removed.sum() - found.excluded_rows),
            "list_rows_outside_catalogue": int(found.outside_rows),
            "list_rows_repeating_a_hit": int(found.repeated_hits),
        }
        if batch.catalogue.is_excluded is not None:
            counts["list_rows_excluded"] = int(found.excluded_rows)
        if batch.offer:
            ineligible = _count_ineligible(spans, lists.item, is_ineligible, batch.offer.gaps.changes)
            counts["list_rows_ineligible"] = int(ineligible)
            counts["list_rows_seen"] -= int(ineligible)
            # A list that lost all its items is empty, though gaps in its ranks would give it a length.
            found.length[found.removed == spans.length] = 0
        return Placements(
            found.above, found.tied, found.length, spans.length > 0, first_items, counts, found.removed
        )


def _usual_roles(catalogue: Catalogue, drops_excluded: bool) -> Ints:
    """Return each item's role for any request. UNKNOWN, as an index, is the last."""
    roles = np.zeros(len(catalogue.items) + 1, dtype=np.int8)
    roles[catalogue.size :] = _OUTSIDE
    if drops_excluded and catalogue.is_excluded is not None:
        roles[:-1][catalogue.is_excluded] += _EXCLUDED
    return roles


class _Found(NamedTuple):
    above: Ints  # per relevant pair
    tied: Ints
    length: Ints  # per request
    removed: Ints
    top: Ints  # a row each of requests, items, slots above and sizes of ties
    excluded_rows: int  # that were not seen
    outside_rows: int  # among those that stay
    repeated_hits: int


@loop
def _match(
    spans: Spans,
    listed: Ints,
    listed_above: Ints | None,
    relevant: Sets,
    seen: Changes,
    top: int,
    top_rows: int,
    role_of: Ints,
) -> _Found:
    """Walk each request's list. An item counts at its best place, and further copies waste a slot."""
    above = np.zeros(len(relevant.item), np.int32)
    tied = np.zeros(len(relevant.item), np.int32)
    lengths = np.zeros(len(spans.first), np.int64)
    removed_of = np.zeros(len(spans.first), np.int64)
    first_items = np.empty((4, top_rows + 1), np.int32)
    pair_of = np.empty(len(role_of), np.uint32)  # by item, where it is relevant
    hit_pairs = np.empty(len(relevant.item), np.uint32)  # of one tie
    filled = excluded_rows = outside_rows = repeated_hits = 0

    for request in range(len(spans.first)):
        _add_role(role_of, seen.entering, request, _SEEN)
        for pair in range(relevant.starts[request], relevant.starts[request + 1]):
            role_of[relevant.item[pair]] |= _RELEVANT
            pair_of[relevant.item[pair]] = pair

        first = spans.first[request]
        list_end = first + spans.length[request]
        filled = _add_top(first_items, filled, request, top, role_of, listed, listed_above, first, list_end)
        row, removed, outside = _pass_plain_rows(role_of, listed, first, list_end)
        outside_rows += outside
        while row < list_end:
            # The walk may have stopped inside a tie, and has counted the rows that it passed.
            start, end, slots = _tie_around(listed_above, first, list_end, row)
            staying = _count_staying(role_of, listed, start, end)
            for member in range(row, end):
                role = _role_at(role_of, listed, member)
                removed += role >= _LEAVES
                excluded_rows += _EXCLUDED <= role < _SEEN
                outside_rows += (role < _LEAVES) & role & _OUTSIDE

            repeats, hits = _find_hits(hit_pairs, pair_of, role_of, listed, row, end)
            repeated_hits += repeats
            for hit in range(hits):
                above[hit_pairs[hit]] = slots + end - start - staying - removed
                tied[hit_pairs[hit]] = staying - repeats  # An item does not tie with its own copies.

            row, seen_rows, outside = _pass_plain_rows(role_of, listed, end, list_end)
            removed += seen_rows
            outside_rows += outside

        if first < list_end:
            start, end, slots = _tie_around(listed_above, first, list_end, list_end - 1)
            lengths[request] = slots + end - start - removed
            removed_of[request] = removed
        _drop_role(role_of, relevant, request, _RELEVANT + _FOUND)
        _drop_role(role_of, seen.leaving, request, _SEEN)
    top_columns = first_items[:, :filled]
    return _Found(above, tied, lengths, removed_of, top_columns, excluded_rows, outside_rows, repeated_hits)


def _add_top(
    columns: Ints,
    filled: int,
    request: int,
    top: int,
    role_of: Ints,
    listed: Ints,
    listed_above: Ints | None,
    first: int,
    list_end: int,
) -> int:
    """Add the items that stay in a list's top, each once, and return how many rows are filled then."""
    top_start = filled
    removed = 0
    row = first
    while row < list_end:
        start, end, slots = _tie_around(listed_above, first, list_end, row)
        if slots - removed >= top:
            break
        staying = _count_staying(role_of, listed, start, end)
        for member in range(start, end):
            item = listed[np.uint64(member)]
            is_added = role_of[item] < _IN_TOP
            role_of[item] |= _IN_TOP * (is_added & (item != UNKNOWN))
            filled = add_top_row(columns, filled, (request, int(item), slots - removed, staying), is_added)
        removed += end - start - staying
        row = end
    for item in columns[1, top_start:filled]:
        role_of[item] &= ~_IN_TOP
    return filled


def _find_hits(
    hit_pairs: Indices, pair_of: Indices, role_of: Ints, listed: Ints, start: int, end: int
) -> tuple[int, int]:
    """Note the pairs that these rows are the first to hold. Return how many rows repeat a hit, and how many are one."""
    repeats = hits = 0
    for row in range(start, end):
        item = listed[np.uint64(row)]
        if _FOUND & role_of[item]:
            repeats += 1
        elif _RELEVANT & role_of[item] and role_of[item] < _LEAVES:
            role_of[item] |= _FOUND
            hit_pairs[hits] = pair_of[item]
            hits += 1
    return repeats, hits


def _pass_plain_rows(role_of: Ints, listed: Ints, row: int, list_end: int) -> tuple[int, int, int]:
    """Go on to the next relevant or excluded item. Return its row, and how many were seen or outside on the way."""
    seen = outside = 0
    while row < list_end:
        role = _role_at(role_of, listed, row)
        if role & (_RELEVANT | _EXCLUDED):
            break
        seen += role >= _SEEN
        outside += role == _OUTSIDE
        row += 1
    return row, seen, outside


def _count_staying(role_of: Ints, listed: Ints, start: int, end: int) -> int:
    staying = 0
    for row in range(start, end):
        staying += _role_at(role_of, listed, row) < _LEAVES
    return staying


def _role_at(role_of: Ints, listed: Ints, row: int) -> int:
    return int(role_of[listed[np.uint64(row)]])


def _tie_around(listed_above: Ints | None, first: int, list_end: int, row: int) -> tuple[int, int, int]:
    """Return where a row's tie starts and ends within its list, and the slots above it."""
    if listed_above is None:
        return row, row + 1, row - first
    slots = listed_above[row]
    start = row
    while start > first and listed_above[start - 1] == slots:
        start -= 1
    end = row + 1
    while end < list_end and listed_above[end] == slots:
        end += 1
    return start, end, int(slots)


def _add_role(role_of: Ints, items: Sets, request: int, role: int) -> None:
    for item in items.item[items.starts[request] : items.starts[request + 1]]:
        role_of[item] |= role


def _drop_role(role_of: Ints, items: Sets, request: int, role: int) -> None:
    for item in items.item[items.starts[request] : items.starts[request + 1]]:
        role_of[item] &= ~role


@loop
def _count_ineligible(spans: Spans, listed: Ints, is_ineligible: Bools, gaps: Changes) -> int:
    role_of = np.zeros(len(is_ineligible) + 1, np.int8)
    for item in range(len(is_ineligible)):
        role_of[item] = is_ineligible[item]
    ineligible = 0
    for request in range(len(spans.first)):
        _add_role(role_of, gaps.entering, request, 1)
        for row in range(spans.first[request], spans.first[request] + spans.length[request]):
            ineligible += _role_at(role_of, listed, row)
        _drop_role(role_of, gaps.leaving, request, 1)
    return ineligible


@loop
def _best_rows(spans: Spans, listed: Ints, wanted: Sets, codes: int) -> Ints:
    """Return the first row of each wanted item in its request's list, or -1."""
    best_rows = np.empty(len(wanted.item), np.int64)
    row_of = np.empty(codes + 1, np.int64)  # by item. UNKNOWN, as an index, is the last
    for request in range(len(spans.first)):
        for pair in range(wanted.starts[request], wanted.starts[request + 1]):
            row_of[wanted.item[pair]] = -1
        for row in range(spans.first[request] + spans.length[request] - 1, spans.first[request] - 1, -1):
            row_of[listed[row]] = row
        for pair in range(wanted.starts[request], wanted.starts[request + 1]):
            best_rows[pair] = row_of[wanted.item[pair]]
    return best_rows
