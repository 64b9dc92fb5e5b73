"""`Results`: one run's tables, wherever they are kept, with the findings and the answer that follow."""

import datetime as dt
import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self, TypeVar

import polars as pl

from eval_core.metrics import Metric, RankingMetric
from eval_core.metrics.segments import ALL
from eval_core.ranking.candidates import UNSAMPLED
from eval_core.results import Row, noticing
from eval_core.results.answer import Answer, find_answer
from eval_core.results.few_scored import few_scored
from eval_core.results.findings import (
    Fall,
    FewUsersScored,
    Finding,
    IncompleteWindow,
    NotAboveRandom,
    OtherWinner,
    Refused,
    one_per_kind,
)
from eval_core.results.gaps import Gap, reward_gaps
from eval_core.results.named_metrics import is_lower_better, metric_class, outcome_of
from eval_core.results.stages import Stages
from eval_core.stats.falls import find_fall
from eval_core.stats.summaries import Average
from eval_core.tasks import TASKS, Task
from eval_core.tasks.user import User

# Rows among what a model is judged on: the catalogue, or the items that were shown.
IS_UNSAMPLED = pl.col("candidates").is_in(UNSAMPLED)

Kind = TypeVar("Kind", bound=Finding)


class RunTables(Protocol):
    """Gives a run's tables by their names in the warehouse, as a run folder does."""

    def has(self, name: str, /) -> bool: ...

    def table(self, name: str, /) -> pl.DataFrame: ...


@dataclass(frozen=True)
class Frames:
    """Tables that are in memory already."""

    by_name: Mapping[str, pl.DataFrame]

    def has(self, name: str) -> bool:
        return name in self.by_name

    def table(self, name: str) -> pl.DataFrame:
        return self.by_name[name]


@dataclass(frozen=True)
class Results:
    """What one run found. A table is read when it is first needed."""

    tables: RunTables
    metric: str  # the main one
    models: Sequence[str]  # the user's, refused ones too; any other name in the tables is a baseline
    lists: Collection[str] = ()  # the models given as top-k lists, whose sampled results are ranges
    refused: Sequence[str] = ()
    asked_metrics: Sequence[str] = ()
    task_name: str | None = None  # of the task that cut the requests from a log; None if they were given
    incomplete_because: str | None = None
    has_catalogue: bool = True  # False if it is only the items that happened to be in the tables
    harms: Collection[str] = ()  # the outcomes of which less is better
    windows: float = 1  # how many its values pool. Days that they share count once

    @classmethod
    def of_run(cls, facts: Row, tables: RunTables) -> Self:
        """Return those of a stored run, given its row of `runs`."""
        models = facts["models"]
        configuration = json.loads(facts["configuration"])
        evaluation = configuration.get("evaluation", {})
        return cls(
            tables,
            metric=facts["main_metric"],
            models=[model["name"] for model in models],
            lists=[model["name"] for model in models if model["kind"] == "lists"],
            refused=[model["name"] for model in models if model["refused"]],
            asked_metrics=evaluation.get("metrics", ()),
            task_name=facts.get("task") or User.name,  # Runs from before there were tasks name none.
            incomplete_because=facts["incomplete_because"],
            harms=[name for name, rule in configuration.get("outcomes", {}).items() if rule.get("harm")],
        )

    @property
    def task(self) -> type[Task] | None:
        """The task of that name. A stored run may name a plugin's, which is no longer there."""
        return TASKS.get(self.task_name or "")

    @cached_property
    def metrics(self) -> pl.DataFrame:
        return self.tables.table("metrics")

    @cached_property
    def comparisons(self) -> pl.DataFrame:
        return self.tables.table("comparisons")

    @cached_property
    def quality(self) -> pl.DataFrame:
        return self.tables.table("data_quality")

    def rows(self, table: str) -> list[Row]:
        """Return the rows of a table that only some runs have."""
        return list(self.tables.table(table).rows(named=True)) if self.tables.has(table) else []

    @cached_property
    def overall(self) -> pl.DataFrame:
        """The rows of `metrics` over all users."""
        return self.metrics.filter(segment=ALL)

    def main(self, table: pl.DataFrame) -> pl.DataFrame:
        """Return a table's rows of the main metric without sampling, on which models are judged."""
        return table.filter(IS_UNSAMPLED, metric=self.metric)

    @cached_property
    def standings(self) -> dict[str, Row]:
        """Each model's and baseline's row of the main metric, best first."""
        best_is_highest = not is_lower_better(self.metric)
        rows = self.main(self.overall).drop_nulls("value")
        in_order = rows.sort("value", "model", descending=[best_is_highest, False])
        return {row["model"]: row for row in in_order.rows(named=True)}

    @cached_property
    def sampled(self) -> pl.DataFrame:
        """The rows of the main metric among sampled or given candidates."""
        return self.overall.filter(~IS_UNSAMPLED, metric=self.metric)

    @cached_property
    def counts(self) -> dict[str | None, dict[str, int]]:
        """`data_quality` by model, and under None for what all models share."""
        counts: dict[str | None, dict[str, int]] = defaultdict(dict)
        for model, name, count in self.quality["model", "name", "count"].rows():
            counts[model][name] = count
        return counts

    @cached_property
    def leak_steps(self) -> list[Row]:
        """The rows of `leaks` in which a model, and no baseline, has a step."""
        return [row for row in self.rows("leaks") if row["message"] and row["model"] in self.models]

    @cached_property
    def rewards(self) -> list[Row]:
        """Each model's row of `exposure`."""
        return [row for row in self.rows("exposure") if row["versus"] is None]

    @cached_property
    def reward_gaps(self) -> list[Gap]:
        return reward_gaps(self.rows("exposure"))

    @property
    def reward_counts(self) -> bool:
        """Whether the answer weighs rewards. They count other things than an outcome, and so never overrule one."""
        return bool(self.rewards) and not outcome_of(self.metric)

    @cached_property
    def stages(self) -> dict[str, Stages]:
        """By model, for those that name their sources."""
        by_model = self.tables.table("stages").partition_by("model") if self.tables.has("stages") else []
        return {rows["model"][0]: Stages(rows) for rows in by_model}

    @cached_property
    def few_scored(self) -> FewUsersScored | None:
        """The finding that most of a log's users are left out, if they are."""
        return few_scored(self.task, self.counts[None]) if self.task_name else None

    @cached_property
    def findings(self) -> list[Finding]:
        """All that a reader should know before relying on the numbers, the weightiest kinds first."""
        findings: list[Finding] = []
        if self.few_scored:
            findings.append(self.few_scored)
        findings += (Refused(model=model) for model in self.refused)
        findings += map(noticing.step_in_hits, self.leak_steps)
        if self.incomplete_because:
            findings.append(IncompleteWindow(because=self.incomplete_because))
        measured = set(self.metrics["metric"])
        findings += (noticing.no_value(metric) for metric in self.asked_metrics if metric not in measured)
        findings += self._not_above_random()
        findings += self.other_winners
        if self.reward_counts:
            findings += noticing.no_rewards(self.rewards, self.models)
        findings += noticing.curve_findings(self.rewards, self.reward_gaps)
        findings += noticing.reversals(self.comparisons.filter(metric=self.metric))
        findings += noticing.notable_counts(self.quality, self.task, has_catalogue=self.has_catalogue)
        return findings

    def found(self, kind: type[Kind]) -> list[Kind]:
        """Return the findings of one class."""
        return [finding for finding in self.findings if isinstance(finding, kind)]

    def falls(self, earlier: Mapping[str, Sequence[float]]) -> Iterator[Fall]:
        """Yield the models that are clearly below their values on earlier dates, which come oldest first."""
        for model, row in self.standings.items():
            if model not in self.models or row["ci_high"] is None:
                continue
            if recent := find_fall(earlier.get(model, ()), row["ci_high"]):
                yield Fall(model=model, value=row["value"], usual=recent.usual, floor=recent.floor)

    @cached_property
    def answer(self) -> Answer:
        """Which model is best, and how sure that is."""
        steps = [noticing.step_in_hits(step) for step in self.leak_steps if not step["suspected"]]
        about_steps = (summary.text for summary in one_per_kind(steps))
        return self._by_main_metric.with_details(*about_steps, *map(str, self.other_winners))

    @cached_property
    def _by_main_metric(self) -> Answer:
        gaps = self._gaps(self.metric)
        if not gaps:
            return Answer(f"No two models can be compared on {self.metric}", order=tuple(self.standings))
        rewards = self.reward_gaps if self.reward_counts else []
        leaks = {step["model"]: step["message"] for step in self.leak_steps if step["suspected"]}
        baselines = self.standings.keys() - self.models
        return find_answer(list(self.standings), [*gaps, *rewards], leaks, baselines, self.windows)

    @property
    def deciding_metrics(self) -> list[str]:
        """Those that the answer goes by: the main one, and then those of other outcomes."""
        of_other_outcomes = [
            metric
            for metric in self.asked_metrics
            if outcome_of(metric) != outcome_of(self.metric)
            and issubclass(metric_class(metric) or Metric, RankingMetric)
        ]
        return [self.metric, *of_other_outcomes]

    @cached_property
    def other_winners(self) -> list[OtherWinner]:
        """The models that clearly beat the best one on another outcome."""
        metrics = self.deciding_metrics[1:]
        best = self._by_main_metric.model if metrics else None
        if not best:
            return []
        return list(
            noticing.other_winners(best, [self._gaps(metric) for metric in metrics], self.harms, self.models)
        )

    def _gaps(self, metric: str) -> list[Gap]:
        """Return the gap between each two models on a metric, without sampling."""
        values = dict(
            self.overall.filter(IS_UNSAMPLED, metric=metric).drop_nulls("value")["model", "value"].rows()
        )
        pairs = self.comparisons.filter(IS_UNSAMPLED, metric=metric)[
            "model", "versus", "ci_low", "ci_high", "winner"
        ]
        return [
            Gap(metric, model, versus, values[model], values[versus], low, high, winner)
            for model, versus, low, high, winner in pairs.rows()
            if model in values and versus in values
        ]

    def _not_above_random(self) -> Iterator[NotAboveRandom]:
        rows = from_both_sides(self.main(self.comparisons)).filter(versus="random")
        against_random = {row["model"]: row for row in rows.rows(named=True)}
        for model in self.models:
            if model not in against_random or not {model, "random"} <= self.standings.keys():
                continue
            if finding := noticing.not_above_random(against_random[model], self.standings):
                yield finding


def window_days(facts: Row) -> int:
    """Return the length of the window of a row of `runs`. A change of the clocks does not count."""
    days: float = (facts["window_end"] - facts["window_start"]) / dt.timedelta(days=1)
    return round(days)


def average_of(facts: Row) -> Average:
    """Return what counts once in the means of a row of `runs`."""
    evaluation = json.loads(facts["configuration"]).get("evaluation", {})
    return "request" if evaluation.get("average") == "request" else "user"


def are_falls_judged(facts: Row) -> bool:
    """Return whether the window of a row of `runs` had ended. Until then, every model's values are low."""
    return bool(facts["finished_at"] >= facts["window_end"])


def from_both_sides(comparisons: pl.DataFrame) -> pl.DataFrame:
    """Return rows of `comparisons` or `segment_comparisons`, and each again with its two models swapped."""
    rows = comparisons.drop("worst", "best", strict=False)
    swapped = rows.with_columns(
        model="versus",
        versus="model",
        difference=-pl.col("difference"),
        ci_low=-pl.col("ci_high"),
        ci_high=-pl.col("ci_low"),
    )
    return pl.concat([rows, swapped])
