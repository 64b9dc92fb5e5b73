"""What the first k positions hold, per request and per item."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats, Ints, looked_up, runs, sums_by
from eval_core.common.ids import UNKNOWN
from eval_core.ranking.batch import Batch, Catalogue
from eval_core.ranking.item_sums import ItemSums
from eval_core.ranking.placements import Top


@dataclass(frozen=True)
class TopItems:
    """A row per request and item of its top k. The members of a tie across the cutoff share its slots."""

    request: Ints
    item: Ints  # UNKNOWN for an item that has no code
    chance: Floats  # of being in the top k
    position: Floats  # the middle of its tie's slots before the cutoff
    requests: int
    catalogue: Catalogue

    @classmethod
    def of(cls, top: Top, k: int, batch: Batch) -> Self:
        top = top.first(k)
        slots = np.minimum(k - top.above, top.tied)
        chance = np.ones(len(slots))
        if top.tied.max(initial=1) > 1:
            _, members = runs(top.request, top.above)
            chance = np.minimum(slots / np.repeat(members, members), 1)
        position = top.above + (slots + 1) / 2
        request = top.request.astype(np.intp)  # A plugin's arithmetic on it must not overflow.
        return cls(request, top.item, chance, position, len(batch), batch.catalogue)

    @cached_property
    def popularity(self) -> Ints:
        """Per row, `popular`'s score."""
        return looked_up(np.append(self.catalogue.popularity, 0), self.item)  # UNKNOWN picks the last

    def attribute(self, name: str) -> pl.Series:
        """Return an item attribute for each row, and null where the item has none."""
        return self.catalogue.attribute(name).gather(pl.Series(self.item).replace(UNKNOWN, None))

    def total(self, per_row: Floats | Ints | float) -> Floats:
        """Return each request's sum of a number per row."""
        return sums_by(self.request, self.chance * per_row, self.requests)

    def mean(self, per_row: Floats | Ints) -> Floats:
        """Return each request's mean of a number per row, and NaN for a request without a list."""
        with np.errstate(invalid="ignore"):
            return self.total(per_row) / self._slots

    @cached_property
    def _slots(self) -> Floats:
        return self.total(1.0)

    def by_item(self) -> ItemSums:
        """Return the columns of `ItemCounts` for the items that appear."""
        exposure = self.chance / np.log2(self.position + 1)
        if (self.chance == 1).all():  # No tie crosses the cutoff, as is usual.
            sums = ItemSums.of(self.item, listed=None, exposure=exposure)
            absence = np.full(len(sums.item), -np.inf)
            return ItemSums(
                sums.item, sums.columns | {"log_absence": absence, "squares": sums.columns["listed"]}
            )
        with np.errstate(divide="ignore"):
            absence = np.log1p(-self.chance)
        return ItemSums.of(
            self.item, listed=self.chance, log_absence=absence, squares=self.chance**2, exposure=exposure
        )


@dataclass(frozen=True)
class ItemCounts:
    """One model's top k over all requests. Each array has an entry per catalogue item."""

    listed: Floats  # how many requests have it in their top k
    log_absence: Floats  # the log of the chance that none has
    squares: Floats  # Σ chance², which is `listed` unless ties cross the cutoff
    exposure: Floats  # Σ 1 / log2(position + 1)
    relevant: Floats  # how many requests it is relevant to
    requests: int  # those with a list
    catalogue: Catalogue
