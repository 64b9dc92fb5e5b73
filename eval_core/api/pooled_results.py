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
    """Several models' results, pooled over several windows. `comparison["als"]` is that model's `PooledResult`.

    Printing it shows the answer, the summary and the findings.

    Attributes:
        by_date: Each window's own `Comparison`, by its cutoff.
    """

    by_date: dict[dt.date, Comparison]
    _pooled: Pooled

    @property
    def answer(self) -> Answer:
        """The `Answer`: which model is best, and how sure that is. `nightrank run` says the same of these dates."""
        return self._pooled.answer

    @cached_property
    def summary(self) -> pl.DataFrame:
        """The pooled values, with the columns of `Comparison.summary`."""
        return self._pooled.results.metrics.select(self._newest.summary.columns)

    @property
    def differences(self) -> pl.DataFrame:
        """The pooled difference of each two models without sampling, with the columns of `Comparison.differences`."""
        return self._pooled.results.comparisons.drop("segment")

    @property
    def rewards(self) -> pl.DataFrame:
        """The estimated reward per request of each `model`, and its difference from each `versus`.

        `low` and `high` are the 95% interval of `value`. `windows` says how many windows have the estimate.
        """
        return self._pooled.results.tables.table("exposure")

    @cached_property
    def per_user(self) -> pl.DataFrame:
        """The rows of all windows: `date`, and then the columns of `Comparison.per_user`."""
        return pl.concat(
            comparison.per_user.select(pl.lit(date).alias("date"), pl.all())
            for date, comparison in self.by_date.items()
        )

    @property
    def findings(self) -> list[Finding]:
        """Each kind of `Finding`, for the newest date that has it."""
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
    """One model's metrics over several windows. `result["ndcg@10"]` is the pooled mean, without sampling.

    Attributes:
        summary: The pooled values, with the columns of `Result.summary`.
        by_date: The model's `Result` in each window, by its cutoff.
    """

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
