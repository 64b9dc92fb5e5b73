"""What `evaluate` and `compare` return."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from eval_core.engine.scoring import Scoring, Tables
from eval_core.errors import suggestion
from eval_core.metrics.names import Metric
from eval_core.metrics.segments import ALL

_PLAIN = pl.Config(
    tbl_rows=-1,
    tbl_cols=-1,
    tbl_hide_column_data_types=True,
    tbl_hide_dataframe_shape=True,
    float_precision=4,
    apply_on_context_enter=True,
)


def _as_text(table: pl.DataFrame) -> str:
    with _PLAIN:
        return str(table)


def _as_html(*tables: pl.DataFrame) -> str:
    with _PLAIN:
        return "".join(table._repr_html_() for table in tables)


@dataclass(frozen=True, repr=False)
class Comparison:
    """Several models on the same users. `comparison["als"]` is one model's `Result`."""

    _scoring: Scoring
    _tables: Tables
    _values: Sequence[pl.DataFrame]
    has_catalogue: bool  # whether one was given
    readings: dict[str, str]  # by input, how it was read
    incomplete_because: str | None = None  # why the window of a configured split is incomplete

    @cached_property
    def results(self) -> dict[str, "Result"]:
        return {name: Result(self, name) for name in self._scoring.models}

    @property
    def counts(self) -> dict[str, int]:
        """The counts that all models share."""
        return self._tables.counts[None]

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

    @property
    def lists(self) -> list[str]:
        """The models given as top-k lists, whose sampled results are ranges."""
        return self._scoring.lists

    @cached_property
    def _rows(self) -> pl.DataFrame:
        rows = self._tables.metrics
        return rows if "requests" in self.counts else rows.drop("requests")

    @cached_property
    def _asked(self) -> list[str]:
        return list(map(str, self._scoring.plan.metrics))

    @cached_property
    def _means(self) -> dict[tuple[str, ...], float]:
        """By model, segment and metric. A model's first candidates are those that were not sampled."""
        return {
            row[:3]: row[3]
            for row in self._tables.metrics["model", "segment", "metric", "value"].rows()[::-1]
        }

    def __getitem__(self, model: str) -> "Result":
        return self.results[model]

    def __repr__(self) -> str:
        return _as_text(self.summary)

    def _repr_html_(self) -> str:
        return _as_html(self.summary, self.differences)


class Result:
    """One model's metrics. `result["ndcg@10"]` is the mean, among all the candidates that the model ranked."""

    def __init__(self, comparison: Comparison, model: str) -> None:
        self._comparison, self._model = comparison, model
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
        return self._comparison.segments.filter(model=self._model).drop("model")

    @cached_property
    def per_user(self) -> pl.DataFrame:
        """user_id, any request_id, candidates, and a column per metric."""
        own = [rows for rows in self._comparison._values if len(rows) and rows["model"][0] == self._model]
        order = list(dict.fromkeys(rows["candidates"][0] for rows in own))
        return pl.concat(sorted(own, key=lambda rows: order.index(rows["candidates"][0]))).drop(
            "model", "segment"
        )

    def __getitem__(self, metric: str | Metric) -> float:
        name, asked = str(Metric.parse(metric)), self._comparison._asked
        if name not in asked:
            raise KeyError(f"'{metric}' was not among the metrics asked for. {suggestion(name, asked)}")
        if (value := self._comparison._means.get((self._model, ALL, name))) is None:
            raise KeyError(f"'{metric}' has no overall value for this model. See `.segments` and `.counts`.")
        return value

    def __repr__(self) -> str:
        return _as_text(self.summary)

    def _repr_html_(self) -> str:
        return _as_html(self.summary)
