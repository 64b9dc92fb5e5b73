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
from eval_core.results.bounds import cut_intervals
from eval_core.results.findings import Finding, one_per_kind
from eval_core.results.phrases import TABLE_FORMAT, as_text
from eval_core.results.scored_run import RunInMemory
from eval_core.results.view import Results


def with_findings_as_text(table: pl.DataFrame, findings: Sequence[Finding]) -> str:
    return "\n".join([as_text(cut_intervals(table)), *_lines(findings)])


def with_findings_as_html(tables: Sequence[pl.DataFrame], findings: Sequence[Finding]) -> str:
    with TABLE_FORMAT:
        html = "".join(cut_intervals(table)._repr_html_() for table in tables)
    items = "".join(f"<li>{escape(line)}</li>" for line in _lines(findings))
    return f"{html}<ul>{items}</ul>" if findings else html


def _lines(findings: Sequence[Finding]) -> list[str]:
    """Return a line for each kind of finding, however many models have it."""
    return [summary.text for summary in one_per_kind(findings)]


@dataclass(frozen=True, repr=False)
class Comparison:
    """Several models' results on the same users. `comparison["als"]` is that model's `Result`.

    Printing it shows the summary and the findings. An unknown model's name raises `KeyError`.

    Attributes:
        readings: By input, which columns were taken for which role.
        incomplete_because: Why the window of a split from a configuration is incomplete, and otherwise None.
    """

    run: RunInMemory
    has_catalogue: bool  # whether a catalogue was given
    readings: dict[str, str]
    incomplete_because: str | None = None

    @property
    def counts(self) -> dict[str, int]:
        """The split's counts, which all models share. Each `Result` adds those of its model."""
        return self._tables.counts[None]

    @property
    def has_users(self) -> bool:
        """Whether the truth names users. If it has only a key such as `qid`, each request counts as a user."""
        split = self._scoring.split
        return "user" in split.keys and not split.has_loose_key

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row per model, candidates and metric: `model`, and then the columns of `Result.summary`."""
        return self._rows.filter(segment=ALL).drop("segment")

    @cached_property
    def segments(self) -> pl.DataFrame:
        """`model`, and then the columns of `Result.segments`."""
        return self._rows.filter(pl.col("segment") != ALL)

    @property
    def differences(self) -> pl.DataFrame:
        """A row per pair of models, candidates and metric, with the columns of the warehouse's `comparisons`.

        `difference` is `model` less `versus`, and `ci_low` and `ci_high` are its 95% interval. `p_value` is
        Holm-adjusted, and `winner` is null unless it is under 0.05. `reversed` marks an order that sampling reverses.
        """
        return self._tables.comparisons

    @cached_property
    def per_user(self) -> pl.DataFrame:
        """`model`, and then the columns of `Result.per_user`."""
        return pl.concat(
            result.per_user.select(pl.lit(model).alias("model"), pl.all())
            for model, result in self.by_model.items()
        )

    @property
    def findings(self) -> list[Finding]:
        """Each `Finding` to know before relying on the numbers, such as unserved users or a suspected leak."""
        return self.view.findings

    @property
    def by_model(self) -> dict[str, "Result"]:
        """The `Result` of each model and baseline, by name."""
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
        by_model = self.by_model
        if model not in by_model:
            raise KeyError(f"'{model}' was not among the models compared. {suggestion(str(model), by_model)}")
        return by_model[model]

    def __repr__(self) -> str:
        return with_findings_as_text(self.summary, self.findings)

    def _repr_html_(self) -> str:
        return with_findings_as_html([self.summary, self.differences], self.findings)


class Result:
    """One model's metrics. `result["ndcg@10"]` is the mean, without sampling.

    Printing it shows the summary and the findings. A metric that was not asked for, or that has no overall value,
    raises `KeyError`.
    """

    def __init__(self, comparison: Comparison, model: str) -> None:
        self._comparison = comparison
        self._model = model

    @cached_property
    def counts(self) -> dict[str, int]:
        """The split's counts and the model's: what was dropped, merged, unserved or unknown."""
        return self._comparison.counts | self._comparison._tables.counts[self._model]

    @property
    def readings(self) -> dict[str, str]:
        """By input, which columns were taken for which role."""
        return self._comparison.readings

    @cached_property
    def summary(self) -> pl.DataFrame:
        """A row per `candidates` and `metric`, with its `value`, and the `users` and any `requests` behind it.

        `ci_low` and `ci_high` are the 95% interval. `worst` and `best` are the values if every tie went badly or well.
        """
        return self._comparison.summary.filter(model=self._model).drop("model")

    @cached_property
    def segments(self) -> pl.DataFrame:
        """The summary by `segment`. It has rows with `segments=True`, and for the groups of the metric `exposure`."""
        return self._comparison.segments.filter(model=self._model).drop("model")

    @cached_property
    def per_user(self) -> pl.DataFrame:
        """A row per request and candidates: `user_id`, any `request_id`, `candidates`, and a column per metric."""
        values = self._comparison.run.kept["values"]  # a frame for each batch, model and candidates
        frames = [rows for rows in values if len(rows) and rows["model"][0] == self._model]
        candidates = list(dict.fromkeys(rows["candidates"][0] for rows in frames))
        frames.sort(key=lambda rows: candidates.index(rows["candidates"][0]))
        return pl.concat(frames).drop("model", "segment")

    @property
    def findings(self) -> list[Finding]:
        """Each `Finding` that concerns this model."""
        return [finding for finding in self._comparison.findings if finding.concerns(self._model)]

    @property
    def baselines(self) -> dict[str, "Result"]:
        """The `Result` of each baseline that was scored beside this model, by name."""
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
