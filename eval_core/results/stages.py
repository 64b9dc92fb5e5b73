"""Where a model of two stages loses: in retrieval, or in ranking."""

from dataclasses import dataclass

import polars as pl

from eval_core.common.figures import figure
from eval_core.engine.scoring.collectors.stages import POOL, SHARES
from eval_core.metrics.segments import OTHER
from eval_core.results import Row
from eval_core.results.phrases import as_text


@dataclass(frozen=True, repr=False)
class Stages:
    """What each source of one model finds, and what a perfect ranker would make of it."""

    rows: pl.DataFrame  # the model's rows of the table `stages`

    @property
    def table(self) -> pl.DataFrame:
        """`source`, `recall`, `unique_recall`, `ceiling` and `ceiling_without`. The source `(all)` is the pool."""
        is_empty_other = (pl.col("source") == OTHER) & (pl.col("recall") == 0)
        in_order = self.rows.sort(
            pl.col("source") != POOL, pl.col("source") == OTHER, -pl.col("recall"), "source"
        )
        return in_order.filter(~is_empty_other).select("source", *SHARES)

    @property
    def metric(self) -> str:
        """The name of the metric that the ceilings and losses are measured in."""
        return str(self._pool["metric"])

    @property
    def value(self) -> float:
        """What the model scores on the metric."""
        return float(self._pool["value"])

    @property
    def ranking_loss(self) -> float:
        """What a perfect order of the pool would add to the model's value."""
        return float(self._pool["ceiling"]) - self.value

    @property
    def retrieval_loss(self) -> float:
        """What a pool of every relevant item would add to the pool's ceiling."""
        return float(self._pool["ideal"] - self._pool["ceiling"])

    @property
    def headline(self) -> str:
        """The larger loss, the smaller one, and what the source that adds least is worth."""
        losses = {"ranking": self.ranking_loss, "retrieval": self.retrieval_loss}
        larger, smaller = sorted(losses, key=losses.__getitem__, reverse=True)
        sentence = (
            f"{larger.capitalize()} loses {_rounded(losses[larger])} of {self.metric}, "
            f"and {smaller} loses {_rounded(losses[smaller])}"
        )
        sources = self.table.filter(~pl.col("source").is_in([POOL, OTHER]))
        if len(sources) < 2:
            return f"{sentence}."
        least = sources.sort("ceiling_without", descending=True, maintain_order=True).row(0, named=True)
        fall = self._pool["ceiling"] - least["ceiling_without"]
        return (
            f"{sentence}. The source {least['source']} adds least: without it, the ceiling falls by "
            f"{_rounded(fall)}."
        )

    @property
    def scope(self) -> str:
        """What the figures rest on."""
        pool = self._pool
        return (
            f"{pool['model']} scores {figure(self.value)}. A ceiling is the {self.metric} that a perfect ranker would "
            f"reach with a source's first {pool['depth']:,} items."
        )

    def __repr__(self) -> str:
        return f"{self.headline}\n{as_text(self.table)}\n{self.scope}"

    @property
    def _pool(self) -> Row:
        return self.rows.filter(source=POOL).row(0, named=True)


def _rounded(value: float) -> str:
    return f"{value:z,.2f}" if abs(value) >= 0.01 or not round(value, 9) else figure(value)
