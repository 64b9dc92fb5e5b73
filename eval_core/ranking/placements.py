"""Placements: where each relevant item stands in its request's ranking."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from eval_core.common.arrays import Bools, Floats, Ints
from eval_core.common.hashes import Bits, splitmix64
from eval_core.ranking.batch import Batch, Pairs, pair_keys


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

    def digests(self, batch: Batch) -> Bits:
        """Return a hash per request, which changes with its items' ids or their places."""
        item = np.where(self.item >= 0, batch.catalogue.id_hashes[self.item], np.uint64(0))
        digests = np.zeros(len(batch), dtype=np.uint64)
        np.add.at(digests, self.request, splitmix64(item, pair_keys(self.tied, self.above)))
        return digests


@dataclass(frozen=True)
class Placements:
    """One model's ranking of one batch. `above` and `tied` have a row per pair of `batch.relevant`."""

    above: Ints  # slots strictly above the item, other relevant items included
    tied: Ints  # the size of its tie, itself included; 0 if it is unranked, or known to be too deep
    length: Ints  # per request: the slots of the ranking, seen items removed
    served: Bools  # per request: whether the model gave them a ranking at all
    top: Top | None = None
    counts: dict[str, int] = field(default_factory=dict)  # for `data_quality`; they add up over batches
    removed: Ints | int = 0  # per request: the slots of their list that left it as seen
    on_fallback: Bools | np.bool_ = np.False_  # per request

    @property
    def served_itself(self) -> Bools:
        """Per request, whether the model itself ranked it, and not its fallback."""
        return self.served & ~self.on_fallback

    @property
    def users_served(self) -> int:
        return int(self.served_itself.sum())


class Ranker(Protocol):
    """Any kind of model, ready to be asked about a batch."""

    def place(self, batch: Batch, depth: int | None, top: int = 0) -> Placements:
        """Rank the catalogue less each request's seen items.

        An item with `depth` or more slots above it may be reported as unranked; None asks for every
        exact place. `top` asks for that many of each request's first items as well.
        """

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        """A number per pair that orders a request's items as `place` does: higher is better, -inf unranked."""
