"""What each source of a two-stage model finds, and the most that a ranker could make of that: `stages`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from eval_core.common.arrays import Bools, Floats
from eval_core.engine.scoring.collectors.collector import Collector, merged_tallies
from eval_core.engine.scoring.part import ScoredPart
from eval_core.engine.scoring.plan import Funnel, Plan
from eval_core.metrics.segments import OTHER
from eval_core.stats.summaries import Tally, summarise

POOL = "(all)"
SHARES = ("recall", "unique_recall", "ceiling", "ceiling_without")
_OF_THE_MODEL = ("value", "ideal")


@dataclass(frozen=True)
class Stages(Collector):
    tally: pl.DataFrame | None  # rows of moments, whose metric is a column of the table

    @staticmethod
    def applies(plan: Plan) -> bool:
        return bool(plan.funnels)

    @classmethod
    def of(cls, part: ScoredPart) -> Self:
        tally = Tally()
        for funnel in part.scoring.funnels:
            for source, columns in _Pool(part, funnel).by_source():
                moments = part.scorer.clusters.without_denominators.tally(np.stack(list(columns.values())))
                tally.add(moments, list(columns), model=funnel.model, source=source)
        return cls(tally.frame() if tally else None)

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        return cls(merged_tallies(part.tally for part in parts))

    def table(self, plan: Plan) -> pl.DataFrame | None:
        """Return a row per model and source, the pool first."""
        means = None if self.tally is None else summarise(self.tally)
        if means is None or means.is_empty():
            return None
        columns = [
            pl.col("value").filter(pl.col("metric") == name).first().alias(name)
            for name in (*SHARES, *_OF_THE_MODEL)
        ]
        rows = means.group_by("model", "source", maintain_order=True).agg(*columns, pl.max("users"))
        depths = {funnel.model: funnel.depth for funnel in plan.funnels}
        return rows.select(
            "model",
            "source",
            *SHARES,
            pl.lit(str(plan.metrics[0])).alias("metric"),
            pl.col(_OF_THE_MODEL).max().over("model"),  # Only the pool's row has them so far.
            pl.col("model").replace_strict(depths).alias("depth"),
            "users",
        )


class _Pool:
    """Which of one part's relevant pairs each source of a model has."""

    def __init__(self, part: ScoredPart, funnel: Funnel) -> None:
        metric = part.plan.metrics[0]
        self._judge = part.scorer.judges[metric.graded_by]
        self._grader = self._judge.grader.for_metrics([metric], part.batch.catalogue)
        scored = part.results[funnel.model]
        self._value = scored.unsampled.value[0]

        self._found: dict[str, Bools] = {}
        for source in funnel.sources:
            placed = part.results[source].by_outcome[metric.graded_by]
            self._found[source] = (placed.tied > 0) & (placed.above + placed.tied <= funnel.depth)
        ranked = scored.by_outcome[metric.graded_by]
        # A ranking of the whole catalogue has every item somewhere, so only its first places count.
        is_near_top = ranked.above < max(funnel.depth, metric.k or np.inf)
        is_listed = ranked.served_itself[self._judge.batch.relevant.request] & (
            funnel.model in part.scoring.lists
        )
        has_source = np.any(list(self._found.values()), axis=0)
        self._found[OTHER] = (ranked.tied > 0) & (is_near_top | is_listed) & ~has_source

    def by_source(self) -> Iterator[tuple[str, dict[str, Floats]]]:
        """Yield the pool and then each source, with each request's value of its columns."""
        sources = np.sum(list(self._found.values()), axis=0)
        in_pool = sources > 0
        of_the_model = {"value": self._value, "ideal": self._ceiling(np.ones_like(in_pool))}
        yield POOL, {"recall": self._share(in_pool), "ceiling": self._ceiling(in_pool), **of_the_model}
        for source, is_found in self._found.items():
            is_unique = is_found & (sources == 1)
            columns = {
                "recall": self._share(is_found),
                "unique_recall": self._share(is_unique),
                "ceiling": self._ceiling(is_found),
                "ceiling_without": self._ceiling(in_pool & ~is_unique),
            }
            yield source, columns

    def _share(self, is_found: Bools) -> Floats:
        relevant = self._judge.batch.relevant
        with np.errstate(invalid="ignore"):
            return relevant.sets.count_where(is_found) / relevant.counts

    def _ceiling(self, is_found: Bools) -> Floats:
        best_first = self._grader.best_first(is_found)
        ceiling: Floats = self._grader.grade(best_first, self._judge.batch.negatives, extremes=False).value[0]
        return ceiling
