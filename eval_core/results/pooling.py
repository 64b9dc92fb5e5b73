"""Several windows' results as one. A user's window counts once, and errors are clustered by user, as in the gate."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats
from eval_core.common.plurals import counted
from eval_core.metrics import Metric, RankingMetric, TopMetric
from eval_core.metrics.segments import ALL
from eval_core.ranking.candidates import UNSAMPLED
from eval_core.results import Row
from eval_core.results.answer import Answer
from eval_core.results.findings import Finding, OnDate, OtherWinner
from eval_core.results.pooled_exposure import pooled_exposure, windows_with_rewards
from eval_core.results.scored_run import ScoredRun, ScoredWindow, cluster_of, request_keys
from eval_core.results.view import IS_UNSAMPLED, Frames, Results
from eval_core.stats.comparisons import compare_models
from eval_core.stats.intervals import Moments
from eval_core.stats.summaries import Average, Columns, Tally, summarise

_KEYS = ["model", "candidates", "segment", "metric"]
_OF_INTERVALS = pl.Schema({"ci_low": pl.Float64, "ci_high": pl.Float64, "users": pl.Int64})


class _UserSums(NamedTuple):
    """One model's values of one metric, summed over each user's windows."""

    sums: Floats
    weights: Floats


@dataclass(frozen=True)
class Pooled:
    """The results of the newest window's models, which every other window must have too."""

    windows: Sequence[ScoredWindow]  # oldest first
    window_days: int
    average: Average
    # Whether just the metrics that the answer goes by are pooled, and without sampling.
    only_for_answer: bool = False

    @cached_property
    def results(self) -> Results:
        """Its tables are `metrics`, `comparisons`, `exposure` and `leaks`."""
        newest = self.windows[-1].results
        means = Tally()
        differences = Tally()
        for (candidates,), rows in self._means.partition_by("candidates", as_dict=True).items():
            self._tally(candidates, rows, means, differences)
        metrics = list(map(Metric.parse, {newest.metric, *self._means["metric"]}))
        tables = {
            "metrics": self._with_intervals(means),
            "comparisons": compare_models(
                differences.frame() if differences else None, metrics, newest.harms
            ),
            "exposure": pooled_exposure(self.windows, self._models),
            "leaks": pl.DataFrame(self._leak_steps()),
        }
        days = {window.date + dt.timedelta(day) for window in self.windows for day in range(self.window_days)}
        return replace(newest, tables=Frames(tables), windows=len(days) / self.window_days)

    @cached_property
    def answer(self) -> Answer:
        """Which model is best over all the windows, and how sure that is."""
        answer = self.results.answer
        gap = answer.gap
        first, last = self.windows[0].date, self.windows[-1].date
        if first != last:
            answer = answer.about(f"{len(self.windows)} windows pooled, {first} to {last}")
        rewarded = windows_with_rewards(self.windows, [gap.model, gap.versus]) if gap else []
        if gap and 0 < len(rewarded) < len(self.windows):
            return answer.with_details(
                f"The rewards of {gap.model} and {gap.versus} are from only {counted(len(rewarded), 'window')}, as "
                "the other windows lack an estimate."
            )
        return answer

    @cached_property
    def findings(self) -> list[Finding]:
        """Those of the pooled values, and of each other kind the one on the newest date that has it."""
        of_windows: dict[tuple[str, str | None], Finding] = {}
        for window in reversed(self.windows):
            for finding in window.results.findings:
                if not isinstance(finding, OtherWinner):
                    of_windows.setdefault((finding.kind, finding.model), OnDate.of(window.date, finding))
        return [*self.results.other_winners, *of_windows.values()]

    @cached_property
    def _models(self) -> list[str]:
        """Those of the newest window, baselines too."""
        return self.windows[-1].results.overall["model"].unique(maintain_order=True).to_list()

    @cached_property
    def _means(self) -> pl.DataFrame:
        """The mean of the windows' rows of `metrics`, each weighted by what it is a mean over."""
        rows = pl.concat(window.results.overall for window in self.windows).filter(
            pl.col("model").is_in(self._models)
        )
        if self.only_for_answer:
            deciding = self.windows[-1].results.deciding_metrics
            rows = rows.filter(IS_UNSAMPLED, pl.col("metric").is_in(deciding))
        weight = pl.col("users" if self.average == "user" else "requests")
        figures = pl.col("value", "worst", "best")
        means = rows.group_by(_KEYS, maintain_order=True).agg(
            pl.when(figures.count() > 0).then((figures * weight).sum() / weight.sum()),
            pl.sum("requests"),
            is_whole=pl.len() == len(self.windows),
        )
        # A window in which nobody has an outcome takes nothing from a mean over users.
        over_users = [metric for metric in means["metric"].unique() if _is_mean_over_users(metric)]
        return means.filter(pl.col("is_whole") | pl.col("metric").is_in(over_users)).drop("is_whole")

    def _tally(self, candidates: str, rows: pl.DataFrame, means: Tally, differences: Tally) -> None:
        """Add the moments of each model and pair among these candidates."""
        models = rows["model"].unique(maintain_order=True).to_list()
        for metric in filter(_is_mean_over_users, rows["metric"].unique(maintain_order=True)):
            by_model = self._user_sums(candidates, metric, models)
            for model, (sums, weights) in by_model.items():
                means.add(_moments(sums, weights), [metric], model=model, candidates=candidates)
            # Among sampled candidates a list has only a range, which its rows per user do not hold.
            for model, versus in combinations(models, 2) if candidates in UNSAMPLED else ():
                weights = by_model[model].weights
                if np.array_equal(weights, by_model[versus].weights):
                    columns = _moments(by_model[model].sums - by_model[versus].sums, weights)
                    differences.add(
                        columns, [metric], model=model, versus=versus, candidates=candidates, side="value"
                    )

    def _user_sums(self, candidates: str, metric: str, models: list[str]) -> dict[str, _UserSums]:
        names = [str(number) for number in range(len(models))]

        def side_by_side(run: ScoredRun) -> pl.LazyFrame:
            rows = run.scan("values").filter(candidates=candidates, segment=ALL)
            keys = request_keys(rows)
            values = {
                name: pl.when(model=model).then(metric) for name, model in zip(names, models, strict=True)
            }
            rows = rows.select(cluster=cluster_of(keys), **values)
            has_several_requests = len(keys) > 1
            return (
                rows.group_by("cluster").mean() if has_several_requests and self.average == "user" else rows
            )

        by_user = pl.concat(side_by_side(window.run) for window in self.windows).group_by("cluster")
        totals = by_user.agg(pl.col(names).sum(), pl.col(names).count().name.prefix("weight "))
        columns = totals.drop("cluster").cast(pl.Float64).collect(engine="streaming")
        return {
            model: _UserSums(columns[name].to_numpy(), columns[f"weight {name}"].to_numpy())
            for name, model in zip(names, models, strict=True)
        }

    def _with_intervals(self, means: Tally) -> pl.DataFrame:
        rows = self._means
        if means:
            intervals = summarise(means.frame()).select(*_KEYS, *_OF_INTERVALS)
            rows = rows.join(intervals, _KEYS, "left", maintain_order="left")
        else:
            rows = rows.with_columns(ci_low=None, ci_high=None, users=None).cast(_OF_INTERVALS)
        return rows.select(*_KEYS, "value", "ci_low", "ci_high", "worst", "best", "users", "requests")

    def _leak_steps(self) -> list[Row]:
        """Return the newest step in each model's hits. A leak into one window flatters the pooled value too."""
        by_model = {
            step["model"]: {
                "model": step["model"],
                "suspected": step["suspected"],
                "message": f"{window.date}: {step['message']}",
            }
            for window in self.windows
            for step in window.results.leak_steps
        }
        return list(by_model.values())


def _is_mean_over_users(metric: str) -> bool:
    return isinstance(Metric.parse(metric), RankingMetric | TopMetric)


def _moments(sums: Floats, weights: Floats) -> Columns:
    return Moments.of(sums, weights).columns() | {"requests": weights.sum(keepdims=True).astype(np.int64)}
