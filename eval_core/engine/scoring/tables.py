"""The totals of all batches → the tables of results."""

from functools import cached_property

import polars as pl

from eval_core.engine.scoring.collectors import (
    Hits,
    ItemShares,
    Means,
    NdcgByCutoff,
    Rewards,
    Stages,
    TopCounts,
    Tops,
)
from eval_core.engine.scoring.list_overlaps import NO_OVERLAPS, SampledLists
from eval_core.engine.scoring.scoring import Scoring
from eval_core.engine.scoring.totals import Totals
from eval_core.metrics import ProbabilityMetric
from eval_core.metrics.segments import ALL, LEAST_USERS
from eval_core.stats.comparisons import compare_models
from eval_core.stats.leaks import leak_table
from eval_core.stats.measured_curve import ChosenCurve
from eval_core.stats.summaries import summarise

_METRICS = pl.Schema(
    {
        **dict.fromkeys(("model", "candidates", "segment", "metric"), pl.String),
        **dict.fromkeys(("value", "ci_low", "ci_high", "worst", "best"), pl.Float64),
        **dict.fromkeys(("users", "requests"), pl.Int64),
    }
)


class Tables:
    """The tables of results. Each is made when it is first asked for."""

    def __init__(self, scoring: Scoring, totals: Totals) -> None:
        self.plan = scoring.plan
        self._scoring = scoring
        self._totals = totals

    @cached_property
    def counts(self) -> dict[str | None, dict[str, int]]:
        """By model, and under None for what all models share."""
        before_scoring: dict[str | None, dict[str, int]] = {None: self._scoring.split.counts}
        before_scoring |= {name: model.counts for name, model in self._scoring.models.items()}
        for funnel in self.plan.funnels:
            missing = self._scoring.not_ranking(*funnel.sources)
            if missing and funnel.model in before_scoring:
                before_scoring[funnel.model] = before_scoring[funnel.model] | {
                    "sources_not_scored": len(missing)
                }
        return {name: {**counts, **self._totals.counts(name)} for name, counts in before_scoring.items()}

    @cached_property
    def metrics(self) -> pl.DataFrame:
        """A row per model, candidates, segment and metric, in the order asked for."""
        tally = self._totals[Means].metrics
        rows = (
            pl.DataFrame(schema=_METRICS) if tally is None else self._publishable(summarise(tally), "model")
        )
        defaults = list(map(str, self.plan.default_top_metrics))
        if defaults:
            rows = rows.with_columns(pl.when(~pl.col("metric").is_in(defaults)).then(pl.col("worst", "best")))
        if TopCounts in self._totals:
            of_catalogue = self._totals[TopCounts].metric_rows(self._scoring, self.counts)
            rows = pl.concat([rows, pl.DataFrame(list(of_catalogue), _METRICS)], how="diagonal")
        elif len(self._scoring.models) == 1 and not self.plan.segmented:
            return rows  # They are in order already.
        model = pl.col("model").cast(pl.Enum(list(self._scoring.models)))
        metric = pl.col("metric").cast(pl.Enum([*map(str, self.plan.metrics), *defaults]))
        candidates = pl.col("candidates").cast(pl.Enum(rows["candidates"].unique(maintain_order=True)))
        return rows.sort(pl.col("segment") != ALL, model, candidates, "segment", metric)

    @cached_property
    def comparisons(self) -> pl.DataFrame:
        return self._all_comparisons.filter(segment=ALL).drop("segment")

    @cached_property
    def segment_comparisons(self) -> pl.DataFrame:
        rows = self._all_comparisons.filter(pl.col("segment") != ALL)
        return rows.drop("worst", "best", "reversed").sort("segment", maintain_order=True)

    @cached_property
    def ndcg_by_k(self) -> pl.DataFrame:
        return self._totals[NdcgByCutoff].table()

    @cached_property
    def item_metrics(self) -> pl.DataFrame:
        weights = self._totals[Means].main_weights(self._scoring)
        return self._totals[ItemShares].table(self._scoring, self._totals[TopCounts], weights)

    @cached_property
    def tops(self) -> pl.DataFrame | None:
        """The sampled users' top k: their keys, `model`, `item_id` and `position`."""
        return self._totals[Tops].table() if Tops in self._totals else None

    @cached_property
    def sampled_lists(self) -> SampledLists | None:
        return None if self.tops is None else SampledLists(self.tops)

    @cached_property
    def list_overlaps(self) -> pl.DataFrame:
        return self.sampled_lists.between_models() if self.sampled_lists else NO_OVERLAPS

    @cached_property
    def hits(self) -> pl.DataFrame | None:
        """The sampled users' hits by day, in which leaks are looked for."""
        return (
            self._totals[Hits].table(len(self._scoring.split.catalogue.items))
            if Hits in self._totals
            else None
        )

    @cached_property
    def leaks(self) -> pl.DataFrame | None:
        recipes = [name for name, model in self._scoring.models.items() if model.is_recipe]
        return None if self.hits is None else leak_table(self.hits, recipes)

    @cached_property
    def exposure(self) -> pl.DataFrame | None:
        """The reward estimates, if there were impressions."""
        chosen = self._curve
        totals = self._totals[Rewards].totals if chosen else None
        if not chosen or not totals:
            return None
        facts = {name: pl.lit(text, pl.String) for name, text in chosen.facts.items()}
        rows = totals.table().with_columns(k=chosen.curve.k, **facts)
        return rows.with_columns(metric_from_rewarded=self._from_rewarded) if self.plan.diagnoses else rows

    @property
    def _from_rewarded(self) -> pl.Expr:
        """For a model's row of `exposure`, the part of its main metric that rewarded items earn."""
        weights = self._totals[Means].main_weights(self._scoring)
        sums = self._totals[Rewards].from_rewarded
        parts = {model: sums.get(model, 0.0) / weight for model, weight in weights.items()}
        part = pl.col("model").replace_strict(parts, default=None, return_dtype=pl.Float64)
        return pl.when(pl.col("versus").is_null()).then(part)

    @property
    def position_curves(self) -> pl.DataFrame | None:
        """What shuffled requests show of the position curve, if there were any."""
        return self._curve.table if self._curve else None

    @property
    def curve_errors(self) -> pl.DataFrame | None:
        """Each group of users' part in the error of the curve, if that was measured."""
        errors = self._curve and self._curve.curve.errors
        return errors.table() if errors else None

    @cached_property
    def stages(self) -> pl.DataFrame | None:
        return self._totals[Stages].table(self.plan) if Stages in self._totals else None

    @property
    def _curve(self) -> ChosenCurve | None:
        return self._scoring.split.curve if self.plan.position_curve else None

    @cached_property
    def _all_comparisons(self) -> pl.DataFrame:
        tally = self._totals[Means].differences
        if tally is not None:
            tally = self._publishable(tally, "model", "versus")
        return compare_models(tally, self.plan.metrics, self._scoring.split.rules.harms)

    def _publishable(self, rows: pl.DataFrame, *model_columns: str) -> pl.DataFrame:
        """Leave out segments that could single a user out, and what scores that are no probabilities earn as such."""
        if self.plan.segmented:
            rows = rows.filter((pl.col("segment") == ALL) | (pl.col("users") >= LEAST_USERS))
        unfit = [name for name, counts in self.counts.items() if counts.get("scores_not_probabilities")]
        if unfit:
            names = [str(metric) for metric in self.plan.metrics if isinstance(metric, ProbabilityMetric)]
            has_unfit_model = pl.any_horizontal(pl.col(model_columns).is_in(unfit))
            rows = rows.filter(~(pl.col("metric").is_in(names) & has_unfit_model))
        return rows
