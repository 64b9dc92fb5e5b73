"""Each model's estimated reward on the logged impressions: `exposure`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Self

import polars as pl

from eval_core.common.ids import Vocabulary
from eval_core.engine.scoring.collectors.collector import Collector
from eval_core.engine.scoring.part import ScoredPart
from eval_core.engine.scoring.plan import Plan
from eval_core.readers.impressions import code_impressions
from eval_core.stats.exposure import RewardTotals
from eval_core.stats.reweighting import user_sums


@dataclass(frozen=True)
class Rewards(Collector):
    totals: RewardTotals | None  # None where the window has no impression

    @staticmethod
    def applies(plan: Plan) -> bool:
        return plan.position_curve is not None

    @classmethod
    def of(cls, part: ScoredPart) -> Self:
        batch = part.batch
        chosen = part.scoring.split.curve
        if batch.impressions is None or not chosen:
            return cls(None)
        curve = chosen.curve
        shown = code_impressions(batch.impressions, Vocabulary(batch.user_ids), batch.catalogue.items)
        part.shared_counts["impressions"] = len(shown.user) + shown.repeated_rows
        part.shared_counts["impressions_repeated"] = shown.repeated_rows
        by_model = {
            model: user_sums(shown, scored.placements.top.first(curve.k), curve)
            for model, scored in part.results.items()
            if scored.placements.top
        }
        for model, sums in by_model.items():
            rows = part.keys.with_columns(
                model=pl.lit(model),
                requests=shown.requests,
                reward=sums.reward,
                **sums.other_rewards,
                **sums.slopes,
            )
            part.keep("rewards", rows.filter(pl.col("requests") > 0))
        return cls(RewardTotals.of(shown, by_model, curve.errors))

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        present = [part.totals for part in parts if part.totals]
        return cls(reduce(add, present) if present else None)
