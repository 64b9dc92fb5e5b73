"""NDCG at each of the usual cutoffs: `ndcg_by_k`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from eval_core.engine.scoring.collectors.collector import Collector, merged_tallies
from eval_core.engine.scoring.part import ScoredPart
from eval_core.engine.scoring.plan import Plan
from eval_core.metrics import Metric
from eval_core.stats.summaries import Tally, summarise

_CUTOFFS = (1, 2, 3, 5, 10, 20, 50, 100)


@dataclass(frozen=True)
class NdcgByCutoff(Collector):
    tally: pl.DataFrame | None  # rows of moments, whose metric is the cutoff

    @staticmethod
    def applies(plan: Plan) -> bool:
        return plan.diagnoses

    @classmethod
    def of(cls, part: ScoredPart) -> Self:
        batch = part.batch
        metrics = [Metric.parse(f"ndcg@{k}") for k in _CUTOFFS]
        grader = part.scorer.judges[None].grader.for_metrics(metrics)
        tally = Tally()
        for name, scored in part.unsampled.items():
            # A scorer's curve ends where it stopped ranking.
            stopped_at = scored.depth if part.scoring.models[name].is_scorer and not batch.shown else None
            cutoffs = [str(k) for k in _CUTOFFS if not stopped_at or k <= stopped_at]
            value = grader.grade(scored.placements, batch.negatives, extremes=False).value
            tally.add(
                part.scorer.clusters.without_denominators.tally(value[: len(cutoffs)]), cutoffs, model=name
            )
        return cls(tally.frame() if tally else None)

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        return cls(merged_tallies(part.tally for part in parts))

    def table(self) -> pl.DataFrame:
        assert self.tally is not None
        return summarise(self.tally).select(
            "model", "value", "ci_low", "ci_high", k=pl.col("metric").cast(int)
        )
