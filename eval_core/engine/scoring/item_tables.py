"""Sums by item → the metrics of the whole catalogue, and each item's share in the main metric."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats
from eval_core.engine.scoring.totals import Totals
from eval_core.metrics import CatalogueMetric, ItemCounts
from eval_core.metrics.segments import ALL, OTHER
from eval_core.ranking.batch import Catalogue

# `item_metrics` names at most so many items, and adds up the rest in one row.
MOST_ITEMS = 5000


class ItemTables:
    def __init__(self, totals: Totals, catalogue: Catalogue) -> None:
        self._sums, self._catalogue = totals.items, catalogue

    def catalogue_values(
        self, metric: CatalogueMetric, model: str, requests: int
    ) -> Iterator[tuple[str, float]]:
        """Yield each segment of the metric with its value, for a model that served so many requests."""
        if (key := ("top", model, metric.k or 0)) not in self._sums:
            return
        size = self._catalogue.size
        sums = {
            name: self._column(key, name)[:size] for name in ("listed", "log_absence", "squares", "exposure")
        }
        value = metric.of_counts(
            ItemCounts(**sums, relevant=self._relevant[:size], requests=requests, catalogue=self._catalogue)
        )
        values = value if isinstance(value, Mapping) else {ALL: value}
        yield from ((segment, own) for segment, own in values.items() if np.isfinite(own))

    def item_metrics(self, weights: Mapping[str, float], k: int) -> pl.DataFrame:
        """Return a row per model and item. `weights` has what each model's main metric is a mean over.

        All models have the same items, so that their differences add up to their gap.
        """
        by_model = {model: self._item_columns(model, weight, k) for model, weight in weights.items()}
        # An item matters by its largest share of any column.
        importance = np.zeros(len(self._catalogue.items))
        for sums in (own for columns in by_model.values() for own in columns.values() if own.sum() > 0):
            importance = np.maximum(importance, sums / sums.sum())
        named = np.argsort(-importance, kind="stable")[: min(MOST_ITEMS, np.count_nonzero(importance))]
        items = pl.DataFrame(
            {
                "item_id": self._catalogue.items.ids.gather(named).cast(pl.String),
                "title": self._catalogue.titles(named),
            }
        )
        if np.count_nonzero(importance) > len(named):
            items = items.vstack(pl.DataFrame({"item_id": [OTHER], "title": [None]}, items.schema))

        def column(name: str, sums: Floats) -> pl.Series:
            return pl.Series(
                name, np.append(sums[named], np.delete(sums, named).sum())[: len(items)], nan_to_null=True
            )

        return pl.concat(
            items.select(pl.lit(model).alias("model"), pl.all(), *(column(*own) for own in columns.items()))
            for model, columns in by_model.items()
        )

    def _item_columns(self, model: str, weight: float, k: int) -> dict[str, Floats]:
        top, earned = ("top", model, k), ("earned", model, 0)
        return {
            "listed": self._column(top, "listed") if top in self._sums else self._relevant * np.nan,
            "relevant": self._relevant,
            "hits": self._column(earned, "hits"),
            "contribution": self._column(earned, "contribution") / weight,
        }

    @property
    def _relevant(self) -> Floats:
        return self._column(("relevant", "", 0), "relevant")

    def _column(self, key: tuple[str, str, int], name: str) -> Floats:
        """Return a sum for every item."""
        sums = np.zeros(len(self._catalogue.items))
        if (rows := self._sums.get(key)) is not None:
            sums[rows["item"].to_numpy()] = rows[name].to_numpy()
        return sums
