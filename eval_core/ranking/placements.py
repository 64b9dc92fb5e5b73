"""Placements: where each relevant item stands in its request's ranking."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import numpy as np

from eval_core.common.arrays import Bools, Floats, Ints, ranges, runs
from eval_core.common.hashes import Bits, splitmix64
from eval_core.ranking.batch import Batch
from eval_core.ranking.pairs import Pairs, pair_keys

# The rows that a ranker spells out at once, such as a copy of a list for each of a user's requests.
_ROWS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Top:
    """The items that reach a request's first k positions, sorted by request and then by position.

    A list gives the whole of a tie that crosses the cutoff. A model that ranks the whole catalogue gives
    the members that come first by id as text, so there `tied` can exceed the rows given.
    """

    request: Ints
    item: Ints  # UNKNOWN for a listed item that has no code
    above: Ints
    tied: Ints
    from_list: Bools | np.bool_ = np.False_

    @classmethod
    def joined(cls, tops: Sequence["Top"]) -> Self:
        columns = [(top.request, top.item, top.above, top.tied, top._from_list) for top in tops]
        return cls(*map(np.concatenate, zip(*columns, strict=True)))

    def __getitem__(self, rows: Ints | Bools) -> "Top":
        return Top(
            self.request[rows], self.item[rows], self.above[rows], self.tied[rows], self._from_list[rows]
        )

    def first(self, k: int) -> "Top":
        """Return what the model would have given if asked for only k positions."""
        kept = self.above < k
        if not self.from_list.all():
            kept &= self.from_list | (ranges(0, runs(self.request)[1]) < k)
        return self if kept.all() else self[np.flatnonzero(kept)]

    def digests(self, batch: Batch) -> Bits:
        """Return a hash per request, which changes with its items' ids or their places."""
        item = np.where(self.item >= 0, batch.catalogue.id_hashes[self.item], np.uint64(0))
        digests, (first, _) = np.zeros(len(batch), dtype=np.uint64), runs(self.request)
        digests[self.request[first]] = np.add.reduceat(
            splitmix64(item, pair_keys(self.tied, self.above)), first
        )
        return digests

    @property
    def _from_list(self) -> Bools:
        return np.broadcast_to(self.from_list, len(self.request))


def add_top_row(columns: Ints, filled: int, row: tuple[int, int, int, int], is_added: bool = True) -> int:
    """Write a row of a `Top`'s four columns in a loop, and return how many rows are filled then.

    The next row overwrites one that is not added, which is quicker than to branch. A loop that passes
    `is_added` needs room for one such row.
    """
    at = np.uint64(filled)
    columns[0, at], columns[1, at], columns[2, at], columns[3, at] = row
    return filled + is_added


@dataclass(frozen=True)
class Placements:
    """One model's ranking of one batch. `above` and `tied` have a row per pair of `batch.relevant`."""

    above: Ints  # slots strictly above the item, other relevant items included
    tied: Ints  # the size of its tie, itself included; 0 if it is unranked, or known to be too deep
    length: Ints  # per request: the slots of the ranking, seen items removed
    served: Bools  # per request: whether it got a ranking at all
    top: Top | None = None
    counts: dict[str, int] = field(default_factory=dict)  # for `data_quality`; they add up over batches
    removed: Ints | int = 0  # per request: the slots of its list that left it as seen, excluded or ineligible
    on_fallback: Bools | np.bool_ = np.False_  # per request

    @property
    def served_itself(self) -> Bools:
        """Per request, whether the model itself ranked it, and not its fallback."""
        return self.served & ~self.on_fallback

    def or_else(self, other: "Placements", batch: Batch) -> "Placements":
        """Return these placements, and `other`'s for the requests that these do not serve."""
        is_served, top = self.served[batch.relevant.request], None
        if self.top and other.top:
            top = Top.joined([self.top, other.top[~self.served[other.top.request]]])
            top = top[np.argsort(top.request, kind="stable")]
        return replace(
            self,
            above=np.where(is_served, self.above, other.above),
            tied=np.where(is_served, self.tied, other.tied),
            length=np.where(self.served, self.length, other.length),
            served=self.served | other.served,
            top=top,
        )


def in_parts(batch: Batch, rows: Ints, place: Callable[[Batch], Placements]) -> Placements:
    """Place a batch a part at a time, given about how many rows each request takes. That bounds the memory."""
    if rows.sum() <= _ROWS_AT_ONCE:
        return place(batch)
    parts = [place(part) for part in batch.cut(rows, _ROWS_AT_ONCE)]
    starts = np.cumsum([0, *(len(part.served) for part in parts)]).tolist()
    tops = [
        replace(part.top, request=part.top.request + start)
        for part, start in zip(parts, starts, strict=False)
        if part.top
    ]
    counts = Counter[str]()
    for part in parts:
        counts.update(part.counts)  # Unlike `+`, this keeps a count of 0.
    return Placements(
        np.concatenate([part.above for part in parts]),
        np.concatenate([part.tied for part in parts]),
        np.concatenate([part.length for part in parts]),
        np.concatenate([part.served for part in parts]),
        Top.joined(tops) if tops else None,
        dict(counts),
        np.concatenate([np.broadcast_to(part.removed, len(part.served)) for part in parts]),
    )


class Ranker(Protocol):
    """Any kind of model, ready to be asked about a batch or a part of it."""

    def place(self, batch: Batch, depth: int | None, top: int = 0) -> Placements:
        """Rank the catalogue less each request's seen items, and less what the batch's `offer` lacks.

        An item with `depth` or more slots above it may be reported as unranked; None asks for every
        exact place. `top` asks for that many of each request's first items as well.
        """

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        """Return a number per pair that orders a request's items as `place` does. NaN is unranked."""
