"""Sums by item: for the metrics of the whole catalogue, and for each item's share in the main metric."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats
from eval_core.engine.scoring.collectors.collector import Collector, Key, gathered
from eval_core.engine.scoring.part import ScoredPart
from eval_core.engine.scoring.plan import Plan
from eval_core.engine.scoring.scoring import Scoring
from eval_core.metrics import CatalogueMetric, ItemCounts
from eval_core.metrics.segments import ALL, OTHER
from eval_core.ranking.batch import Catalogue
from eval_core.ranking.item_sums import ItemSums

# `item_metrics` names at most so many items, and adds up the rest in one row.
MOST_ITEMS = 5000
_SUMS_OF_TOP = ("listed", "log_absence", "squares", "exposure")


@dataclass(frozen=True)
class TopCounts(Collector):
    """How often each item is relevant, and how often it is in each model's top k."""

    relevant: ItemSums
    tops: dict[tuple[str, int], ItemSums]  # by model and k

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
        return cls(ItemSums.of(part.batch.relevant.item, relevant=None), tops)

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        return cls(ItemSums.added([part.relevant for part in parts]), _added(part.tops for part in parts))

    def metric_rows(
        self, scoring: Scoring, counts: Mapping[str | None, Mapping[str, int]]
    ) -> Iterator[dict[str, object]]:
        """Yield rows of `metrics` for the metrics of the whole catalogue, which have no interval."""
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
        sums = {name: top.by_code(name, len(catalogue.items))[: catalogue.size] for name in _SUMS_OF_TOP}
        relevant = self.relevant.by_code("relevant", len(catalogue.items))[: catalogue.size]
        value = metric.of_counts(
            ItemCounts(**sums, relevant=relevant, requests=requests, catalogue=catalogue)
        )
        return value if isinstance(value, Mapping) else {ALL: value}


@dataclass(frozen=True)
class ItemShares(Collector):
    """Each item's expected hits in the top k, and what it earns of the main metric: `item_metrics`."""

    hits: dict[str, ItemSums]  # by model
    contributions: dict[str, ItemSums]

    @staticmethod
    def applies(plan: Plan) -> bool:
        return plan.diagnoses

    @classmethod
    def of(cls, part: ScoredPart) -> Self:
        relevant = part.batch.relevant
        is_repeat = part.batch.is_repeat
        of_hits = {}
        contributions = {}
        for model, scored in part.unsampled.items():
            placements = scored.placements
            earning, shares = part.contributions(scored)
            near = np.flatnonzero((placements.above < part.plan.top_k) & (placements.tied > 0))
            tied = placements.tied.take(near)
            hits = np.minimum(part.plan.top_k - placements.above.take(near), tied) / tied
            if is_repeat is not None:
                # Counted only if no order within a tie could push them out of the top k.
                found_are_repeats = is_repeat[near[hits == 1]]
                scored.counts["repeat_pairs_found"] = int(found_are_repeats.sum())
                scored.counts["new_pairs_found"] = int((~found_are_repeats).sum())
            of_hits[model] = ItemSums.of(relevant.item.take(near), hits=hits)
            contributions[model] = ItemSums.of(part.main_pairs.item.take(earning), contribution=shares)
        return cls(of_hits, contributions)

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        return cls(_added(part.hits for part in parts), _added(part.contributions for part in parts))

    def table(self, scoring: Scoring, counts: TopCounts, weights: Mapping[str, float]) -> pl.DataFrame:
        """Return a row per model and item. `weights` has what each model's main metric is a mean over.

        All models have the same items, so that their differences add up to their gap.
        """
        catalogue = scoring.split.catalogue
        relevant = counts.relevant.by_code("relevant", len(catalogue.items))
        columns_by_model = {}
        for model, weight in weights.items():
            top = counts.tops.get((model, scoring.plan.top_k))
            columns_by_model[model] = {
                "listed": relevant * np.nan if top is None else top.by_code("listed", len(catalogue.items)),
                "relevant": relevant,
                "hits": self.hits[model].by_code("hits", len(catalogue.items)),
                "contribution": self.contributions[model].by_code("contribution", len(catalogue.items))
                / weight,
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


def _added(parts: Iterable[Mapping[Key, ItemSums]]) -> dict[Key, ItemSums]:
    return {key: ItemSums.added(sums) for key, sums in gathered(parts).items()}
