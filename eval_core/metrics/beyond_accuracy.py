"""Metrics of what the top k holds, whether or not it is relevant."""

import math
from typing import Literal

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats, Numbers, ranges, runs, slices_of_weight
from eval_core.metrics.kinds import CatalogueMetric, TopMetric
from eval_core.metrics.segments import item_groups
from eval_core.metrics.top import ItemCounts, TopItems

# What a night measures unasked, unless `beyond_accuracy` is off.
ROUTINE = ("average_popularity", "novelty", "coverage", "gini")
MOST_GROUPS = 50
_PAIRS_AT_ONCE = 1 << 20


class AveragePopularity(TopMetric):
    """The mean of `popular`'s score over the top k."""

    name, bounds, higher_is_better = "average_popularity", (0.0, math.inf), None

    def per_request(self, top: TopItems) -> Floats:
        return top.mean(top.popularity)


class Novelty(TopMetric):
    """The mean of −log2(`popular`'s score / the users of those days), with a score of at least 1."""

    name, bounds, higher_is_better = "novelty", (0.0, math.inf), True

    def per_request(self, top: TopItems) -> Floats:
        return top.mean(np.log2(max(top.catalogue.recent_users, 1) / np.maximum(top.popularity, 1)))


class Diversity(TopMetric):
    """The share of pairs in the top k that differ in an attribute, or their mean 1 − Jaccard if it is a list.

    Items without the attribute are in no pair. A request with no pair is left out.
    """

    name, bounds, higher_is_better = "diversity", (0.0, 1.0), True
    by: str

    @property
    def attributes(self) -> set[str]:
        return {self.by}

    def per_request(self, top: TopItems) -> Floats:
        values = top.attribute(self.by)
        rows = pl.DataFrame({"request": top.request, "chance": top.chance, "value": values}).drop_nulls()
        request, chance = rows["request"].to_numpy(), rows["chance"].to_numpy()
        alone = np.bincount(request, chance**2, top.requests)
        pairs = np.bincount(request, chance, top.requests) ** 2 - alone
        alike: Numbers
        if values.dtype.is_nested():
            alike = _jaccard_sums(rows, top.requests)
        else:
            groups = rows.group_by("request", "value").agg(pl.col("chance").sum() ** 2)
            alike = (
                np.bincount(groups["request"].to_numpy(), groups["chance"].to_numpy(), top.requests) - alone
            )
        return np.asarray(1 - np.divide(alike, pairs, out=np.full(top.requests, np.nan), where=pairs > 0))


def _jaccard_sums(rows: pl.DataFrame, requests: int) -> Floats:
    """Return each request's sum of Jaccard similarities over its ordered pairs of rows."""
    request, chance, sums = rows["request"].to_numpy(), rows["chance"].to_numpy(), np.zeros(requests)
    first, length = runs(request)
    later = np.repeat(first + length, length) - np.arange(len(rows)) - 1
    for part in slices_of_weight(later, _PAIRS_AT_ONCE):
        first_rows = np.arange(part.start, part.stop)
        one, other = np.repeat(first_rows, later[part]), ranges(first_rows + 1, later[part])
        sets, others = rows["value"].gather(one).list, rows["value"].gather(other)
        similarity = sets.set_intersection(others).list.len() / sets.set_union(others).list.len()
        weighted = 2 * chance[one] * chance[other] * similarity.fill_nan(1).to_numpy()
        sums += np.bincount(request[one], weighted, requests)
    return sums


class Coverage(CatalogueMetric):
    """The share of the catalogue that is in some top k."""

    name, bounds, higher_is_better = "coverage", (0.0, 1.0), True

    def of_counts(self, counts: ItemCounts) -> float:
        return float(np.mean(0.0 - np.expm1(counts.log_absence)))


class Gini(CatalogueMetric):
    """How unevenly the catalogue shares the top k: 0 is evenly, and near 1 is one item."""

    name, bounds, higher_is_better = "gini", (0.0, 1.0), False

    def of_counts(self, counts: ItemCounts) -> float:
        items = len(counts.listed)
        if not counts.listed.any():
            return 1.0
        weight = 2 * np.arange(1, items + 1) - items - 1
        # A dot product would wake BLAS's threads, which then keep a core busy for a while.
        return float((weight * np.sort(counts.listed)).sum() / (items * counts.listed.sum()))


class Personalisation(CatalogueMetric):
    """1 − the share of their top k that two requests have in common, on average. Only catalogue items count."""

    name, bounds, higher_is_better = "personalisation", (0.0, 1.0), True

    def of_counts(self, counts: ItemCounts) -> float:
        most = (counts.requests - 1) * counts.listed.sum()
        return float(1 - (counts.listed**2 - counts.squares).sum() / most) if most else math.nan


class Exposure(CatalogueMetric):
    """Each group's share of the discounted slots, as the segments `item.ATTRIBUTE=VALUE`.

    `of=catalogue` and `of=relevance` give the shares to hold it against. The 50 largest groups keep their
    names, and an item with a list of values is shared evenly among them.
    """

    name, bounds, higher_is_better = "exposure", (0.0, 1.0), None
    by: str
    of: Literal["slots", "catalogue", "relevance"] = "slots"

    @property
    def attributes(self) -> set[str]:
        return {self.by}

    def of_counts(self, counts: ItemCounts) -> dict[str, float]:
        amount = {
            "slots": counts.exposure,
            "catalogue": np.ones(len(counts.listed)),
            "relevance": counts.relevant,
        }
        groups = item_groups(counts.catalogue, self.by, MOST_GROUPS).filter(
            pl.col("item") < len(counts.listed)
        )
        share = amount[self.of][groups["item"].to_numpy()] / groups.select(pl.len().over("item")).to_series()
        sums = groups.with_columns(share=share).group_by("segment").agg(pl.col("share").sum()).sort("segment")
        return (
            {segment: exposure / total for segment, exposure in sums.rows()} if (total := share.sum()) else {}
        )
