"""Several windows' results as one. A user's window counts once, and errors are clustered by user, as in the gate."""

import datetime as dt
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats
from eval_core.metrics import Metric, RankingMetric, TopMetric
from eval_core.metrics.segments import ALL
from eval_core.ranking.candidates import FULL, SHOWN
from eval_core.results import Row
from eval_core.results.answer import Answer
from eval_core.results.findings import Finding, OnDate, OtherWinner
from eval_core.results.phrases import counted
from eval_core.results.scored_run import ScoredRun, cluster_of, optional_table, request_keys
from eval_core.results.view import IS_UNSAMPLED, Frames, Results
from eval_core.stats.comparisons import compare_models
from eval_core.stats.intervals import Moments
from eval_core.stats.pooled_rewards import CHOSEN, PooledRewards, WindowRewards, pool_rewards
from eval_core.stats.summaries import Average, Columns, Tally, summarise

_KEYS = ["model", "candidates", "segment", "metric"]
_EXPOSURE = pl.Schema(
    {"model": pl.String, "versus": pl.String}
    | dict.fromkeys(("value", "low", "high", "curve_low", "curve_high"), pl.Float64)
)


class ScoredWindow(NamedTuple):
    date: dt.date
    results: Results
    run: ScoredRun

    @property
    def with_reward(self) -> set[str]:
        """The models that have a reward estimate."""
        return {row["model"] for row in self.results.rewards if row["value"] is not None}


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
    only_for_answer: bool = (
        False  # whether just the metrics that the answer goes by are pooled, without sampling
    )

    @cached_property
    def results(self) -> Results:
        """Its tables are `metrics`, `comparisons`, `exposure` and `leaks`."""
        newest = self.windows[-1].results
        means = Tally()
        differences = Tally()
        for (candidates,), rows in self._means.partition_by("candidates", as_dict=True).items():
            self._tally(candidates, rows, means, differences)
        metrics = list(map(Metric.parse, self._means["metric"].unique(maintain_order=True)))
        tables = {
            "metrics": self._with_intervals(means),
            "comparisons": compare_models(
                differences.frame() if differences else None, metrics, newest.harms
            ),
            "exposure": self._exposure(),
            "leaks": pl.DataFrame(self._leak_steps()),
        }
        days = {window.date + dt.timedelta(day) for window in self.windows for day in range(self.window_days)}
        return replace(newest, tables=Frames(tables), windows=len(days) / self.window_days)

    @cached_property
    def answer(self) -> Answer:
        """Which model is best over all the windows, and how sure that is."""
        answer = self.results.answer
        first, last = self.windows[0].date, self.windows[-1].date
        if first != last:
            answer = answer.about(f"{len(self.windows)} windows pooled, {first} to {last}")
        rewarded = self._rewarded
        if 0 < len(rewarded) < len(self.windows):
            return answer.with_details(
                f"Rewards are from {counted(len(rewarded), 'window')}: the others lack an estimate."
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
        means = rows.group_by(_KEYS, maintain_order=True).agg(
            *((pl.col(name).dot(weight) / weight.sum()) for name in ("value", "worst", "best")),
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
            for model, versus in combinations(models, 2) if candidates in (FULL, SHOWN) else ():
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
            intervals = summarise(means.frame()).select(*_KEYS, "ci_low", "ci_high", "users")
            rows = rows.join(intervals, _KEYS, "left", maintain_order="left")
        else:
            rows = rows.with_columns(ci_low=None, ci_high=None, users=None)
        return rows.select(*_KEYS, "value", "ci_low", "ci_high", "worst", "best", "users", "requests")

    @cached_property
    def _rewarded(self) -> list[ScoredWindow]:
        """The windows that have a reward estimate of each of the user's models which mostly has one.

        Without rewards the logged metric would decide, so one window that lacks an estimate must not void them.
        """
        estimates = Counter(model for window in self.windows for model in window.with_reward)
        usual = {
            model for model in self.windows[-1].results.models if 2 * estimates[model] >= len(self.windows)
        }
        return [window for window in self.windows if window.with_reward >= usual]

    def _exposure(self) -> pl.DataFrame:
        """Return the models' rewards and their differences."""
        windows = self._rewarded
        models = [model for model in self._models if all(model in window.with_reward for window in windows)]
        if not windows or not models:
            return pl.DataFrame(schema=_EXPOSURE)
        by_window = [
            WindowRewards(run.scan("rewards"), optional_table(run, "curve_errors")) for _, _, run in windows
        ]
        rewards = pool_rewards(by_window, models)
        pairs = [*product(models, [None]), *combinations(models, 2)]
        return pl.DataFrame([_reward_row(rewards, model, versus) for model, versus in pairs], _EXPOSURE)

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


def _reward_row(rewards: PooledRewards, model: str, versus: str | None) -> Row:
    """Return a row of `exposure`: a model's reward, or that less the reward of `versus`."""

    def moments(curve: str) -> Moments:
        sums = rewards.clustered(model, curve)
        if versus:
            sums = sums - rewards.clustered(versus, curve)
        return Moments.of(sums, rewards.clustered_requests)

    chosen = moments(CHOSEN)
    low, high = chosen.interval()
    under_others = [moments(curve).mean.item() for curve in rewards.other_curves]
    return {
        "model": model,
        "versus": versus,
        "value": chosen.mean.item(),
        "low": low.item(),
        "high": high.item(),
        "curve_low": min(under_others, default=None),
        "curve_high": max(under_others, default=None),
    }
