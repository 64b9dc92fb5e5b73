"""What `Backtest.compare` returns."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property
from html import escape

import polars as pl

from eval_core.api.results import Comparison, Result, with_findings_as_html, with_findings_as_text
from eval_core.errors import suggestion
from eval_core.metrics import Metric
from eval_core.results.answer import Answer
from eval_core.results.findings import Finding
from eval_core.results.pooling import Pooled


@dataclass(frozen=True, repr=False)
class PooledComparison:
    """Several models over several windows. `comparison["als"]["ndcg@10"]` is a pooled value."""

    by_date: dict[dt.date, Comparison]
    _pooled: Pooled

    @property
    def answer(self) -> Answer:
        """Which model is best, and how sure that is: what `nightrank run` says first of these dates."""
        return self._pooled.answer

    @cached_property
    def summary(self) -> pl.DataFrame:
        """model, candidates, metric, value, ci_low, ci_high, worst, best, users, and any requests."""
        return self._pooled.results.metrics.select(self._newest.summary.columns)

    @property
    def differences(self) -> pl.DataFrame:
        """The paired difference of each pair of models, without sampling."""
        return self._pooled.results.comparisons.drop("segment")

    @property
    def rewards(self) -> pl.DataFrame:
        """The estimated rewards and their differences, each over the `windows` that have those estimates."""
        return self._pooled.results.tables.table("exposure")

    @cached_property
    def per_user(self) -> pl.DataFrame:
        """`date`, and then the columns of each window's `per_user`."""
        return pl.concat(
            comparison.per_user.select(pl.lit(date).alias("date"), pl.all())
            for date, comparison in self.by_date.items()
        )

    @property
    def findings(self) -> list[Finding]:
        """What to know before relying on the numbers. Each kind is told for the newest date that has it."""
        return self._pooled.findings

    @property
    def _newest(self) -> Comparison:
        return self.by_date[max(self.by_date)]

    def __getitem__(self, model: str) -> "PooledResult":
        by_date = {date: comparison[model] for date, comparison in self.by_date.items()}
        return PooledResult(self.summary.filter(model=model).drop("model"), by_date)

    def __repr__(self) -> str:
        return f"{self.answer}\n{with_findings_as_text(self.summary, self.findings)}"

    def _repr_html_(self) -> str:
        tables = with_findings_as_html([self.summary, self.differences], self.findings)
        return f"<p><b>{escape(str(self.answer))}</b></p>{tables}"


@dataclass(frozen=True, repr=False)
class PooledResult:
    """One model's metrics over several windows. `result["ndcg@10"]` is the pooled mean, without sampling."""

    summary: pl.DataFrame
    by_date: dict[dt.date, Result]

    def __getitem__(self, metric: str | Metric) -> float:
        name = str(Metric.parse(metric))
        values = self.summary.filter(metric=name)["value"]
        if values.is_empty():
            raise KeyError(f"'{metric}' has no pooled value. {suggestion(name, self.summary['metric'])}")
        return float(values[0])

    def __repr__(self) -> str:
        return with_findings_as_text(self.summary, ())

    def _repr_html_(self) -> str:
        return with_findings_as_html([self.summary], ())
