"""Lists → placements: each list is walked once, and every item in it is looked up by its code."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from eval_core.common.arrays import Floats, Ints
from eval_core.common.ids import UNKNOWN
from eval_core.common.loops import loop
from eval_core.ranking.batch import Batch, Catalogue
from eval_core.ranking.lists import Lists, Spans
from eval_core.ranking.pairs import Pairs, Sets
from eval_core.ranking.placements import Placements, Top, in_parts
from eval_core.ranking.seen import Changes

# What an item is to a request. Its role is the sum of those that apply.
_OUTSIDE = 1  # the catalogue lacks it
_RELEVANT = 2
_FOUND = 4  # it is relevant, and stands higher in this list too
_EXCLUDED = 8
_SEEN = 16
_LEAVES = _EXCLUDED  # An item with this role or a higher one leaves the list.
_ROLES = np.arange(2 * _SEEN)


@dataclass(frozen=True)
class KeyedLists:
    """Lists as a ranker."""

    lists: Lists
    # The key of a list: a "request" or "user" of the stored batch, a "row" of the batch that is asked about, a
    # "seed", or "nobody".
    by: str
    drops_excluded: bool = True

    def place(self, batch: Batch, depth: int | None = None, top: int = 0) -> Placements:
        if self.by == "row":  # Its lists were made for this batch, and are at least as long as any top.
            return self._place(batch, top)
        return in_parts(batch, self._most_in_top(self.spans(batch), top), lambda part: self._place(part, top))

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        lists = self.lists
        spans = self.spans(batch)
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
        counts = _list_counts(found.rows_by_role, batch.catalogue)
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


def _list_counts(rows_by_role: Ints, catalogue: Catalogue) -> dict[str, int]:
    stays = _ROLES < _LEAVES
    is_counted = {
        "list_rows": _ROLES >= 0,
        "list_rows_seen": _ROLES >= _SEEN,
        "list_rows_outside_catalogue": stays & (_ROLES & _OUTSIDE > 0),
    }
    if catalogue.is_excluded is not None:
        is_counted["list_rows_excluded"] = ~stays & (_ROLES < _SEEN)
    is_counted["list_rows_repeating_a_hit"] = stays & (_ROLES & _FOUND > 0)
    return {name: int(rows_by_role[roles].sum()) for name, roles in is_counted.items()}


class _Found(NamedTuple):
    above: Ints  # per relevant pair
    tied: Ints
    length: Ints  # per request
    removed: Ints
    top: Ints  # a row each of requests, items, slots above and sizes of ties
    rows_by_role: Ints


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
    """Walk each request's list, a tie at a time. An item counts at its best place; further copies waste a slot."""
    requests = len(spans.first)
    above = np.zeros(len(relevant.item), np.int32)
    tied = np.zeros(len(relevant.item), np.int32)
    lengths = np.zeros(requests, np.int64)
    removed_of = np.zeros(requests, np.int64)
    rows_by_role = np.zeros(2 * _SEEN, np.int64)
    pair_of = np.empty(len(role_of), np.int32)  # by item, where it is relevant
    hit_pairs = np.empty(len(relevant.item), np.int32)  # of one tie
    first_items = np.empty((4, top_rows), np.int32)
    in_top_of = np.zeros(
        len(role_of) if top else 0, np.int32
    )  # by item: 1 + the last request whose top had it
    filled = 0

    for request in range(requests):
        _add_role(role_of, seen.entering, request, _SEEN)
        for pair in range(relevant.starts[request], relevant.starts[request + 1]):
            role_of[relevant.item[pair]] |= _RELEVANT
            pair_of[relevant.item[pair]] = pair

        first = spans.first[request]
        end = first + spans.length[request]
        removed = length = 0
        row = first
        while row < end:
            tie_end = row + 1
            slots_above = row - first - removed
            if listed_above is not None:
                slots_above = listed_above[row] - removed
                while tie_end < end and listed_above[tie_end] == listed_above[row]:
                    tie_end += 1

            staying = hits = repeats = 0
            for member in range(row, tie_end):
                role = int(role_of[listed[member]])
                rows_by_role[role] += 1
                staying += role < _LEAVES
                if _RELEVANT <= role < _FOUND:
                    role_of[listed[member]] += _FOUND
                    hit_pairs[hits] = pair_of[listed[member]]
                    hits += 1
                elif _FOUND <= role < _LEAVES:
                    repeats += 1
            for hit in range(hits):
                above[hit_pairs[hit]] = slots_above
                tied[hit_pairs[hit]] = staying - repeats  # An item does not tie with its own copies.

            if slots_above < top:
                for member in range(row, tie_end):
                    item = listed[member]
                    if role_of[item] < _LEAVES and (item == UNKNOWN or in_top_of[item] <= request):
                        in_top_of[item] = request + 1
                        first_items[0, filled] = request
                        first_items[1, filled] = item
                        first_items[2, filled] = slots_above
                        first_items[3, filled] = staying
                        filled += 1

            removed += tie_end - row - staying
            length = slots_above + staying
            row = tie_end

        lengths[request] = length
        removed_of[request] = removed
        _drop_role(role_of, relevant, request, _RELEVANT + _FOUND)
        _drop_role(role_of, seen.leaving, request, _SEEN)
    return _Found(above, tied, lengths, removed_of, first_items[:, :filled], rows_by_role)


def _add_role(role_of: Ints, items: Sets, request: int, role: int) -> None:
    for row in range(items.starts[request], items.starts[request + 1]):
        role_of[items.item[row]] |= role


def _drop_role(role_of: Ints, items: Sets, request: int, role: int) -> None:
    for row in range(items.starts[request], items.starts[request + 1]):
        role_of[items.item[row]] &= ~role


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
