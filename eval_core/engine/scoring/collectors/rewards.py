"""Each model's estimated reward on the logged impressions: `exposure`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Self

import numpy as np
import polars as pl

from eval_core.common.ids import UNKNOWN, Vocabulary
from eval_core.engine.scoring.collectors.collector import Collector, gathered
from eval_core.engine.scoring.part import ScoredPart
from eval_core.engine.scoring.plan import Plan
from eval_core.readers.impressions import code_impressions
from eval_core.stats.exposure import RewardTotals
from eval_core.stats.reweighting import Shown, user_sums


@dataclass(frozen=True)
class Rewards(Collector):
    totals: RewardTotals | None  # None where the window has no impression
    from_rewarded: dict[str, float]  # by model: what rewarded items add to the sum of its main metric

    @staticmethod
    def applies(plan: Plan) -> bool:
        return plan.position_curve is not None

    @classmethod
    def of(cls, part: ScoredPart) -> Self:
        batch = part.batch
        chosen = part.scoring.split.curve
        if batch.impressions is None or not chosen:
            return cls(None, {})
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
        from_rewarded = _earned_by_rewarded_items(part, shown) if part.plan.diagnoses else {}
        return cls(RewardTotals.of(shown, by_model, curve.errors), from_rewarded)

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        present = [part.totals for part in parts if part.totals]
        by_model = gathered(part.from_rewarded for part in parts)
        from_rewarded = {model: sum(sums) for model, sums in by_model.items()}
        return cls(reduce(add, present) if present else None, from_rewarded)


def _earned_by_rewarded_items(part: ScoredPart, shown: Shown) -> dict[str, float]:
    """Return what each model earns of the main metric on items that their user was shown and rewarded."""
    rewarded = (shown.reward > 0) & (shown.item != UNKNOWN)
    _, rows = part.main_pairs.find(shown.user[rewarded], shown.item[rewarded])
    is_rewarded = np.zeros(len(part.main_pairs), dtype=bool)
    is_rewarded[rows] = True
    earned = {}
    for model, scored in part.unsampled.items():
        earning, shares = part.contributions(scored)
        earned[model] = float(shares[is_rewarded[earning]].sum())
    return earned
