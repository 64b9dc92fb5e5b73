"""The totals of all batches → the tables of results."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats
from eval_core.common.ids import UNKNOWN
from eval_core.engine.scoring.batches import Scoring
from eval_core.engine.scoring.totals import Totals
from eval_core.metrics import CatalogueMetric, ItemCounts, ProbabilityMetric
from eval_core.metrics.overlap import overlap
from eval_core.metrics.segments import ALL, LEAST_USERS, OTHER
from eval_core.stats.comparisons import compare_models
from eval_core.stats.summaries import summarise

# `item_metrics` names at most so many items, and adds up the rest in one row.
MOST_ITEMS = 5000
_NUMBERS = dict.fromkeys(("value", "ci_low", "ci_high", "worst", "best"), pl.Float64)
_METRICS = pl.Schema(
    {
        **dict.fromkeys(("model", "candidates", "segment", "metric"), pl.String),
        **_NUMBERS,
        "users": pl.Int64,
        "requests": pl.Int64,
    }
)
_OVERLAPS = pl.Schema(
    {"model": pl.String, "versus": pl.String, "shared": pl.Float64, "rbo": pl.Float64, "lists": pl.Int64}
)


class Tables:
    """Each is made when it is first asked for."""

    def __init__(self, scoring: Scoring, totals: Totals) -> None:
        self._scoring, self._totals, self._catalogue = scoring, totals, scoring.split.catalogue
        self.plan, self.rewards = scoring.plan, totals.rewards

    @cached_property
    def counts(self) -> dict[str | None, dict[str, int]]:
        """By model, and under None for what all models share."""
        before = {None: self._scoring.split.counts} | {
            name: own.counts for name, own in self._scoring.models.items()
        }
        return {name: {**own, **self._totals.counts.get(name, Counter())} for name, own in before.items()}

    @cached_property
    def metrics(self) -> pl.DataFrame:
        """A row per model, candidates, segment and metric, in the order asked for."""
        plan, tally = self.plan, self._totals.tallies.get("metrics")
        rows = (
            pl.DataFrame(schema=_METRICS) if tally is None else self._publishable(summarise(tally), "model")
        )
        if unasked := list(map(str, plan.unasked)):
            rows = rows.with_columns(pl.when(~pl.col("metric").is_in(unasked)).then(pl.col("worst", "best")))
        if self._totals.items:
            rows = pl.concat([rows, pl.DataFrame(self._catalogue_rows(), _METRICS)], how="diagonal")
        elif len(self._scoring.models) == 1 and not plan.segmented:
            return rows
        model = pl.col("model").cast(pl.Enum(list(self._scoring.models)))
        metric = pl.col("metric").cast(pl.Enum([*map(str, plan.metrics), *unasked]))
        candidates = pl.col("candidates").cast(pl.Enum(rows["candidates"].unique(maintain_order=True)))
        return rows.sort(pl.col("segment") != ALL, model, candidates, "segment", metric)

    @cached_property
    def comparisons(self) -> pl.DataFrame:
        return self._all_comparisons.filter(segment=ALL).drop("segment")

    @cached_property
    def segment_comparisons(self) -> pl.DataFrame:
        return (
            self._all_comparisons.filter(pl.col("segment") != ALL)
            .drop("worst", "best", "reversed")
            .sort("segment", maintain_order=True)
        )

    @cached_property
    def ndcg_by_k(self) -> pl.DataFrame:
        return summarise(self._totals.tallies["curves"]).select(
            "model", "value", "ci_low", "ci_high", k=pl.col("metric").cast(int)
        )

    @cached_property
    def item_metrics(self) -> pl.DataFrame:
        """A row per model and item. All models have the same items, so their differences add up to their gap."""
        plan, main = self.plan, str(self.plan.metrics[0])
        relevant, columns = self._by_item("relevant", "", 0, "relevant"), {}
        weights = self._totals.tallies["metrics"].filter(
            segment=ALL, metric=main, candidates=self._scoring.split.candidates
        )
        for model, weight in weights.filter(pl.col("weight") > 0)["model", "weight"].rows():
            has_top = ("top", model, plan.top_k) in self._totals.items
            columns[model] = {
                "listed": self._by_item("top", model, plan.top_k, "listed")
                if has_top
                else np.full(len(relevant), np.nan),
                "relevant": relevant,
                "hits": self._by_item("earned", model, 0, "hits"),
                "contribution": self._by_item("earned", model, 0, "contribution") / weight,
            }
        # An item matters by its largest share of any column.
        shares = [
            own / total for model in columns.values() for own in model.values() if (total := own.sum()) > 0
        ]
        weight = np.max([relevant * 0, *shares], axis=0)
        named = np.argsort(-weight, kind="stable")[: min(MOST_ITEMS, np.count_nonzero(weight))]
        has_rest = np.count_nonzero(weight) > len(named)
        ids = pl.DataFrame(
            {
                "item_id": self._catalogue.items.ids.gather(named).cast(pl.String),
                "title": self._catalogue.titles(named),
            }
        )
        ids = ids.vstack(pl.DataFrame({"item_id": [OTHER], "title": [None]}, ids.schema)) if has_rest else ids
        return pl.concat(
            ids.with_columns(
                pl.Series(
                    name, np.append(sums[named], np.delete(sums, named).sum())[: len(ids)], nan_to_null=True
                )
                for name, sums in own.items()
            ).select(pl.lit(model).alias("model"), pl.all())
            for model, own in columns.items()
        )

    @cached_property
    def tops(self) -> pl.DataFrame | None:
        """The sampled users' top k: their keys, `model`, `item_id` and `position`."""
        return pl.concat(own) if (own := self._totals.samples.get("tops")) else None

    @cached_property
    def list_overlaps(self) -> pl.DataFrame:
        tops = {} if self.tops is None else lists_by_model(self.tops)
        return overlap_rows({pair: (tops[pair[0]], tops[pair[1]]) for pair in combinations(tops, 2)})

    @cached_property
    def hits(self) -> pl.DataFrame | None:
        """By model, sampled user and day: their relevant `pairs`, the `hits` and those `expected` of others' lists."""
        if not (samples := self._totals.samples).get("hits"):
            return None
        listed = pl.concat(samples["listed"]).group_by("model", "item").sum()
        lists = listed.filter(item=UNKNOWN).select("model", all_lists="lists")
        expected = (pl.col("lists").fill_null(0) - pl.col("hits")) / pl.max_horizontal(
            pl.col("all_lists") - 1, 1
        )
        pairs = (
            pl.concat(samples["hits"])
            .join(listed, ["model", "item"], "left", maintain_order="left")
            .join(lists, "model", maintain_order="left")
        )
        return pairs.group_by("model", "user_id", pl.col("day").cast(pl.Int64), maintain_order=True).agg(
            pl.col("hits").sum(),
            pl.col("idle").first(),
            pairs=pl.len().cast(pl.Int64),
            expected=expected.sum(),
        )

    @cached_property
    def _all_comparisons(self) -> pl.DataFrame:
        tally = self._totals.tallies.get("differences")
        return compare_models(
            None if tally is None else self._publishable(tally, "model", "versus"), self.plan.metrics
        )

    def _publishable(self, rows: pl.DataFrame, *models: str) -> pl.DataFrame:
        """Leave out segments that could single a user out, and what scores that are no probabilities earn as such."""
        if self.plan.segmented:
            rows = rows.filter((pl.col("segment") == ALL) | (pl.col("users") >= LEAST_USERS))
        if unfit := [name for name, own in self.counts.items() if own.get("scores_not_probabilities")]:
            names = [str(metric) for metric in self.plan.metrics if isinstance(metric, ProbabilityMetric)]
            rows = rows.filter(
                ~(pl.col("metric").is_in(names) & pl.any_horizontal(pl.col(models).is_in(unfit)))
            )
        return rows

    def _catalogue_rows(self) -> list[dict[str, object]]:
        """Return the metrics that are no means over users, and so have no interval."""
        rows, size = [], self._catalogue.size
        for metric in (*self.plan.metrics, *self.plan.unasked):
            for model in self._scoring.models:
                if (
                    not isinstance(metric, CatalogueMetric)
                    or ("top", model, metric.k) not in self._totals.items
                ):
                    continue
                sums = [
                    self._by_item("top", model, metric.k or 0, name)[:size]
                    for name in ("listed", "log_absence", "squares", "exposure")
                ]
                served = {
                    unit: sum(self.counts[model].get(f"{unit}_{how}", 0) for how in ("served", "on_fallback"))
                    for unit in ("users", "requests")
                }
                served["requests"] = served["requests"] or served["users"]
                relevant = self._by_item("relevant", "", 0, "relevant")[:size]
                value = metric.of_counts(
                    ItemCounts(
                        sums[0], sums[1], sums[2], sums[3], relevant, served["requests"], self._catalogue
                    )
                )
                labels = {
                    "model": model,
                    "candidates": self._scoring.split.candidates,
                    "metric": str(metric),
                } | served
                values = value if isinstance(value, Mapping) else {ALL: value}
                rows += [
                    labels | {"segment": segment, "value": own}
                    for segment, own in values.items()
                    if np.isfinite(own)
                ]
        return rows

    def _by_item(self, kind: str, model: str, k: int, column: str) -> Floats:
        sums = np.zeros(len(self._catalogue.items))
        if (rows := self._totals.items.get((kind, model, k))) is not None:
            sums[rows["item"].to_numpy()] = rows[column].to_numpy()
        return sums


def lists_by_model(tops: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Return sampled lists as `overlap` takes them. The hashes are only good within one process."""
    key = pl.struct(own for own in ("user_id", "request_id") if own in tops.columns).hash()
    rows = tops.select(
        "model",
        "position",
        key=key,
        item=pl.when(pl.col("item_id").is_not_null()).then(pl.col("item_id").hash()),
    )
    return {str(model): own for (model,), own in rows.group_by("model", maintain_order=True)}


def overlap_rows(pairs: Mapping[tuple[str, str], tuple[pl.DataFrame, pl.DataFrame]]) -> pl.DataFrame:
    """Return the mean overlap of each pair of models that have lists for some of the same requests."""
    each = {names: overlap(*lists) for names, lists in pairs.items()}
    rows = [
        (*names, own["shared"].mean(), own["rbo"].mean(), len(own)) for names, own in each.items() if len(own)
    ]
    return pl.DataFrame(rows, _OVERLAPS, orient="row")
