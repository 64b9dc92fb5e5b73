"""Sums by item: for the metrics of the whole catalogue, and for each item's share in the main metric."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats, Ints
from eval_core.engine.scoring.collectors.collector import Collector, gathered
from eval_core.engine.scoring.part import ScoredPart
from eval_core.engine.scoring.plan import Plan
from eval_core.engine.scoring.scoring import Scoring
from eval_core.metrics import CatalogueMetric, ItemCounts
from eval_core.metrics.segments import ALL, OTHER
from eval_core.ranking.batch import Catalogue

# `item_metrics` names at most so many items, and adds up the rest in one row.
MOST_ITEMS = 5000
_SUMS_OF_TOP = ("listed", "log_absence", "squares", "exposure")


def sums_by_item(item: Ints, **columns: Floats | None) -> pl.DataFrame:
    """Return each item's sum of each column, or its number of rows for None."""
    present = np.flatnonzero(np.bincount(item))
    sums = {name: np.bincount(item, column)[present].astype(float) for name, column in columns.items()}
    return pl.DataFrame({"item": present} | sums)


@dataclass(frozen=True)
class TopCounts(Collector):
    """How often each item is relevant, and how often it is in each model's top k."""

    relevant: pl.DataFrame
    tops: dict[tuple[str, int], pl.DataFrame]  # by model and k

    @staticmethod
    def applies(plan: Plan) -> bool:
        return bool(plan.of_catalogue) or plan.diagnoses

    @classmethod
    def of(cls, part: ScoredPart) -> Self:
        cutoffs = {metric.k or 0 for metric in part.plan.of_catalogue}
        tops = {}
        for (model, scored), k in product(part.results.items(), cutoffs):
            if top := part.scorer.top(scored, k):
                tops[model, k] = top.by_item()
        return cls(sums_by_item(part.batch.relevant.item, relevant=None), tops)

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        tops = {key: _added(frames) for key, frames in gathered(part.tops for part in parts).items()}
        return cls(_added([part.relevant for part in parts]), tops)

    def metric_rows(
        self, scoring: Scoring, counts: Mapping[str | None, Mapping[str, int]]
    ) -> Iterator[dict[str, object]]:
        """Yield rows of `metrics` for those that are no means over users, and so have no interval."""
        for model, metric in product(scoring.models, scoring.plan.of_catalogue):
            of_model = Counter(counts[model])
            users = of_model["users_served"] + of_model["users_on_fallback"]
            requests = of_model["requests_served"] + of_model["requests_on_fallback"] or users
            labels = {"model": model, "candidates": scoring.split.candidates, "metric": str(metric)}
            for segment, value in self._values(metric, model, requests, scoring.split.catalogue).items():
                if np.isfinite(value):
                    yield {**labels, "segment": segment, "value": value, "users": users, "requests": requests}

    def _values(
        self, metric: CatalogueMetric, model: str, requests: int, catalogue: Catalogue
    ) -> Mapping[str, float]:
        """Return the metric by segment, for a model that served so many requests."""
        top = self.tops.get((model, metric.k or 0))
        if top is None:
            return {}
        sums = {name: _for_every_item(top, name, catalogue)[: catalogue.size] for name in _SUMS_OF_TOP}
        relevant = _for_every_item(self.relevant, "relevant", catalogue)[: catalogue.size]
        value = metric.of_counts(
            ItemCounts(**sums, relevant=relevant, requests=requests, catalogue=catalogue)
        )
        return value if isinstance(value, Mapping) else {ALL: value}


@dataclass(frozen=True)
class ItemShares(Collector):
    """Each item's expected hits in the top k, and what it earns of the main metric: `item_metrics`."""

    by_model: dict[str, pl.DataFrame]

    @staticmethod
    def applies(plan: Plan) -> bool:
        return plan.diagnoses

    @classmethod
    def of(cls, part: ScoredPart) -> Self:
        relevant = part.batch.relevant
        is_repeat = part.batch.is_repeat
        by_model = {}
        for model, scored in part.unsampled.items():
            placements = scored.placements
            main = scored.unsampled.value[0]
            weights = part.scorer.clusters.weights(main)[relevant.request]
            pairs, shares = part.scorer.grader.contributions(placements, main)
            earned = np.zeros(len(relevant))
            earned[pairs] = shares * weights[pairs]
            slots_within = np.clip(part.plan.top_k - placements.above, 0, placements.tied)
            hits = slots_within / np.maximum(placements.tied, 1)
            if is_repeat is not None:
                # Counted only if no order within a tie could push them out of the top k.
                scored.counts["repeat_pairs_found"] = int((hits[is_repeat] == 1).sum())
                scored.counts["new_pairs_found"] = int((hits[~is_repeat] == 1).sum())
            rows = np.flatnonzero(hits + earned)
            by_model[model] = sums_by_item(relevant.item[rows], hits=hits[rows], contribution=earned[rows])
        return cls(by_model)

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        return cls(
            {model: _added(frames) for model, frames in gathered(part.by_model for part in parts).items()}
        )

    def table(self, scoring: Scoring, counts: TopCounts, weights: Mapping[str, float]) -> pl.DataFrame:
        """Return a row per model and item. `weights` has what each model's main metric is a mean over.

        All models have the same items, so that their differences add up to their gap.
        """
        catalogue = scoring.split.catalogue
        relevant = _for_every_item(counts.relevant, "relevant", catalogue)
        columns_by_model = {}
        for model, weight in weights.items():
            top = counts.tops.get((model, scoring.plan.top_k))
            columns_by_model[model] = {
                "listed": relevant * np.nan if top is None else _for_every_item(top, "listed", catalogue),
                "relevant": relevant,
                "hits": _for_every_item(self.by_model[model], "hits", catalogue),
                "contribution": _for_every_item(self.by_model[model], "contribution", catalogue) / weight,
            }
        return _item_rows(columns_by_model, catalogue)


def _item_rows(columns_by_model: Mapping[str, Mapping[str, Floats]], catalogue: Catalogue) -> pl.DataFrame:
    """Name the items that matter most, and add up the others. An item matters by its largest share of a column."""
    importance = np.zeros(len(catalogue.items))
    for columns in columns_by_model.values():
        for sums in columns.values():
            if sums.sum() > 0:
                importance = np.maximum(importance, sums / sums.sum())
    mattering = np.count_nonzero(importance)
    named = np.argsort(-importance, kind="stable")[: min(MOST_ITEMS, mattering)]
    item_ids = catalogue.items.ids.gather(named).cast(pl.String)
    items = pl.DataFrame({"item_id": item_ids, "title": catalogue.titles(named)})
    if mattering > len(named):
        items = items.vstack(pl.DataFrame({"item_id": [OTHER], "title": [None]}, items.schema))

    def column(name: str, sums: Floats) -> pl.Series:
        with_others = np.append(sums[named], np.delete(sums, named).sum())
        return pl.Series(name, with_others[: len(items)], nan_to_null=True)

    return pl.concat(
        items.select(
            pl.lit(model).alias("model"), pl.all(), *(column(name, columns[name]) for name in columns)
        )
        for model, columns in columns_by_model.items()
    )


def _added(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames).group_by("item").sum()


def _for_every_item(rows: pl.DataFrame, column: str, catalogue: Catalogue) -> Floats:
    sums = np.zeros(len(catalogue.items))
    sums[rows["item"].to_numpy()] = rows[column].to_numpy()
    return sums
