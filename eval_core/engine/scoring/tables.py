"""The totals of all batches → the tables of results."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, product

import polars as pl

from eval_core.engine.scoring.batches import Scoring
from eval_core.engine.scoring.item_tables import ItemTables
from eval_core.engine.scoring.sampled_lists import hits_by_day, lists_by_model, overlap_rows
from eval_core.engine.scoring.totals import Totals
from eval_core.errors import InputError
from eval_core.metrics import CatalogueMetric, ProbabilityMetric
from eval_core.metrics.segments import ALL, LEAST_USERS
from eval_core.stats.comparisons import compare_models
from eval_core.stats.leaks import leak_table
from eval_core.stats.summaries import summarise

_NUMBERS = dict.fromkeys(("value", "ci_low", "ci_high", "worst", "best"), pl.Float64)
_METRICS = pl.Schema(
    {
        **dict.fromkeys(("model", "candidates", "segment", "metric"), pl.String),
        **_NUMBERS,
        "users": pl.Int64,
        "requests": pl.Int64,
    }
)


class Tables:
    """The tables of results. Each is made when it is first asked for."""

    def __init__(self, scoring: Scoring, totals: Totals) -> None:
        self._scoring, self._totals, self._items = (
            scoring,
            totals,
            ItemTables(totals, scoring.split.catalogue),
        )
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
            rows = pl.concat([rows, pl.DataFrame(list(self._catalogue_rows()), _METRICS)], how="diagonal")
        elif len(self._scoring.models) == 1 and not plan.segmented:
            return rows
        model = pl.col("model").cast(pl.Enum(list(self._scoring.models)))
        metric = pl.col("metric").cast(pl.Enum([*map(str, plan.metrics), *unasked]))
        candidates = pl.col("candidates").cast(pl.Enum(rows["candidates"].unique(maintain_order=True)))
        return rows.sort(pl.col("segment") != ALL, model, candidates, "segment", metric)

    @property
    def without_value(self) -> list[str]:
        """The metrics that were asked for, and that no model has a value of."""
        return [name for name in map(str, self.plan.metrics) if name not in self.metrics["metric"]]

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
        main = self.plan.metrics[0]
        rows = self._totals.tallies["metrics"].filter(
            pl.col("weight") > 0, segment=ALL, metric=str(main), candidates=self._scoring.split.candidates
        )
        if rows.is_empty():
            raise InputError(
                f"No request has a value of {main}, the main metric: each lacks what it needs, such as a weight or "
                "an item that is not relevant. Put another metric first."
            )
        return self._items.item_metrics(dict(rows["model", "weight"].rows()), self.plan.top_k)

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
        """The sampled users' hits by day, in which leaks are looked for."""
        if not (samples := self._totals.samples).get("hits"):
            return None
        return hits_by_day(pl.concat(samples["hits"]), pl.concat(samples["listed"]))

    @cached_property
    def leaks(self) -> pl.DataFrame | None:
        recipes = [name for name, model in self._scoring.models.items() if model.is_recipe]
        return None if self.hits is None else leak_table(self.hits, recipes)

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

    def _catalogue_rows(self) -> Iterator[dict[str, object]]:
        """Yield the metrics that are no means over users, and so have no interval."""
        metrics = [
            own for own in (*self.plan.metrics, *self.plan.unasked) if isinstance(own, CatalogueMetric)
        ]
        for model, metric in product(self._scoring.models, metrics):
            counts = Counter(self.counts[model])
            users = counts["users_served"] + counts["users_on_fallback"]
            requests = counts["requests_served"] + counts["requests_on_fallback"] or users
            labels = {"model": model, "candidates": self._scoring.split.candidates, "metric": str(metric)}
            for segment, value in self._items.catalogue_values(metric, model, requests):
                yield {**labels, "segment": segment, "value": value, "users": users, "requests": requests}
