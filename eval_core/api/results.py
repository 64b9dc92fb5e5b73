"""What `evaluate` and `compare` return."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape

import polars as pl

from eval_core.engine.scoring import Scoring, Tables
from eval_core.errors import suggestion
from eval_core.metrics.names import Metric
from eval_core.metrics.segments import ALL
from eval_core.results.findings import Finding
from eval_core.results.phrases import TABLE_FORMAT, as_text
from eval_core.results.scored_run import RunInMemory
from eval_core.results.view import Results


def with_findings_as_text(table: pl.DataFrame, findings: Sequence[Finding]) -> str:
    return "\n".join([as_text(table), *map(str, findings)])


def with_findings_as_html(tables: Sequence[pl.DataFrame], findings: Sequence[Finding]) -> str:
    with TABLE_FORMAT:
        html = "".join(table._repr_html_() for table in tables)
    items = "".join(f"<li>{escape(str(finding))}</li>" for finding in findings)
    return f"{html}<ul>{items}</ul>" if findings else html


@dataclass(frozen=True, repr=False)
class Comparison:
    """Several models on the same users. `comparison["als"]` is one model's `Result`."""

    run: RunInMemory
    has_catalogue: bool  # whether one was given
    readings: dict[str, str]  # by input, how it was read
    incomplete_because: str | None = None  # why the window of a configured split is incomplete

    @property
    def counts(self) -> dict[str, int]:
        """The counts that all models share."""
        return self._tables.counts[None]

    @property
    def has_users(self) -> bool:
        """Whether the truth names users. If it has only a key such as `qid`, each request counts as a user."""
        split = self._scoring.split
        return "user" in split.keys and not split.has_loose_key

    @cached_property
    def summary(self) -> pl.DataFrame:
        """`model`, and then the columns of each model's summary."""
        return self._rows.filter(segment=ALL).drop("segment")

    @cached_property
    def segments(self) -> pl.DataFrame:
        """The same by `segment`: those asked for with `segments=True`, and the groups of `exposure`."""
        return self._rows.filter(pl.col("segment") != ALL)

    @property
    def differences(self) -> pl.DataFrame:
        """The paired difference of each pair of models, with its interval and Holm-adjusted p-value."""
        return self._tables.comparisons

    @cached_property
    def per_user(self) -> pl.DataFrame:
        """`model`, and then the columns of each model's `per_user`."""
        return pl.concat(
            result.per_user.select(pl.lit(model).alias("model"), pl.all())
            for model, result in self.by_model.items()
        )

    @property
    def findings(self) -> list[Finding]:
        """What to know before relying on the numbers, such as unserved users or a suspected leak."""
        return self.view.findings

    @property
    def by_model(self) -> dict[str, "Result"]:
        # Kept here, these would make a cycle, which holds every list in memory until the next garbage collection.
        return {model: Result(self, model) for model in self._scoring.models}

    @cached_property
    def view(self) -> Results:
        """The same view that the terminal and the report have of a nightly run."""
        scoring = self._scoring
        measured = [metric for metric in self._asked if metric in self._tables.metrics["metric"]]
        is_from_log = "window_events" in self.counts
        return Results(
            self.run,
            metric=(measured or self._asked)[0],
            models=[model for model in scoring.models if model not in scoring.baselines],
            lists=scoring.lists,
            asked_metrics=self._asked,
            task_name=scoring.split.task.name if is_from_log else None,
            incomplete_because=self.incomplete_because,
            has_catalogue=self.has_catalogue,
            harms=scoring.split.rules.harms,
        )

    @property
    def _scoring(self) -> Scoring:
        return self.run.scores.scoring

    @property
    def _tables(self) -> Tables:
        return self.run.scores.tables

    @cached_property
    def _rows(self) -> pl.DataFrame:
        rows = self._tables.metrics
        return rows if "requests" in self.counts else rows.drop("requests")

    @cached_property
    def _asked(self) -> list[str]:
        return list(map(str, self._scoring.plan.metrics))

    @cached_property
    def _means(self) -> dict[tuple[str, str], float]:
        """By model and metric. A model's first candidates are those that were not sampled."""
        means: dict[tuple[str, str], float] = {}
        for model, segment, metric, value in self._tables.metrics[
            "model", "segment", "metric", "value"
        ].rows():
            if segment == ALL:
                means.setdefault((model, metric), value)
        return means

    def __getitem__(self, model: str) -> "Result":
        return self.by_model[model]

    def __repr__(self) -> str:
        return with_findings_as_text(self.summary, self.findings)

    def _repr_html_(self) -> str:
        return with_findings_as_html([self.summary, self.differences], self.findings)


class Result:
    """One model's metrics. `result["ndcg@10"]` is the mean, among all the candidates that the model ranked."""

    def __init__(self, comparison: Comparison, model: str) -> None:
        self._comparison = comparison
        self._model = model
        self.counts = comparison.counts | comparison._tables.counts[model]
        """Rows and users that were dropped, merged, unserved or unknown."""
        self.readings = comparison.readings
        """By input, how it was read."""

    @cached_property
    def summary(self) -> pl.DataFrame:
        """candidates, metric, value, ci_low, ci_high, worst, best, users, and any requests."""
        return self._comparison.summary.filter(model=self._model).drop("model")

    @cached_property
    def segments(self) -> pl.DataFrame:
        """The same by `segment`."""
        return self._comparison.segments.filter(model=self._model).drop("model")

    @cached_property
    def per_user(self) -> pl.DataFrame:
        """user_id, any request_id, candidates, and a column per metric."""
        values = self._comparison.run.kept["values"]  # a frame for each batch, model and candidates
        frames = [rows for rows in values if len(rows) and rows["model"][0] == self._model]
        candidates = list(dict.fromkeys(rows["candidates"][0] for rows in frames))
        frames.sort(key=lambda rows: candidates.index(rows["candidates"][0]))
        return pl.concat(frames).drop("model", "segment")

    @property
    def findings(self) -> list[Finding]:
        """The comparison's findings that concern this model."""
        return [finding for finding in self._comparison.findings if finding.concerns(self._model)]

    @property
    def baselines(self) -> dict[str, "Result"]:
        """The results of the baselines that were scored beside it, by name."""
        return {
            name: self._comparison[name]
            for name in self._comparison._scoring.baselines
            if name != self._model
        }

    def __getitem__(self, metric: str | Metric) -> float:
        name = str(Metric.parse(metric))
        asked = self._comparison._asked
        if name not in asked:
            raise KeyError(f"'{metric}' was not among the metrics asked for. {suggestion(name, asked)}")
        value = self._comparison._means.get((self._model, name))
        if value is None:
            raise KeyError(f"'{metric}' has no overall value for this model. See `.segments` and `.counts`.")
        return value

    def __repr__(self) -> str:
        return with_findings_as_text(self._beside_baselines(), self.findings)

    def _repr_html_(self) -> str:
        return with_findings_as_html([self._beside_baselines()], self.findings)

    def _beside_baselines(self) -> pl.DataFrame:
        if not self.baselines:
            return self.summary
        return self._comparison.summary.filter(pl.col("model").is_in([self._model, *self.baselines]))
