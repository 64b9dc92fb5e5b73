"""Why a model scores as it does: NDCG by cutoff, and each item's share."""

from collections.abc import Mapping

import numpy as np

from eval_core.common.arrays import Floats
from eval_core.engine.models import Model
from eval_core.engine.scoring.plan import Plan
from eval_core.engine.scoring.scorer import BatchScorer, Scored
from eval_core.engine.scoring.totals import Totals, by_item
from eval_core.metrics import Metric
from eval_core.metrics.grader import Grader
from eval_core.ranking.candidates import FULL, SHOWN
from eval_core.ranking.placements import Placements
from eval_core.stats.summaries import Tally

CURVE_CUTOFFS = (1, 2, 3, 5, 10, 20, 50, 100)


def add_curves(
    totals: Totals, scorer: BatchScorer, results: Mapping[str, Scored], models: Mapping[str, Model]
) -> None:
    """Tally NDCG at each of the usual cutoffs. A scorer's curve ends where it stopped ranking."""
    batch, tally = scorer.batch, Tally()
    grader = Grader(
        batch.relevant, batch.grade, [Metric.parse(f"ndcg@{k}") for k in CURVE_CUTOFFS], extremes=False
    )
    for name, scored in _on_every_candidate(results).items():
        depth = scored.depth if models[name].is_scorer and not batch.shown else None
        cutoffs = [str(k) for k in CURVE_CUTOFFS if not depth or k <= depth]
        value = grader.full(scored.placements.above, scored.placements.tied).value
        tally.add(scorer.clusters.plain.tally(value[: len(cutoffs)]), cutoffs, model=name)
    if tally:
        totals.tallies["curves"] = tally.frame()


def add_contributions(totals: Totals, scorer: BatchScorer, results: Mapping[str, Scored], plan: Plan) -> None:
    """Sum, by item, its expected hits in the top k and what its placements earn of the main metric."""
    relevant = scorer.batch.relevant
    for name, scored in _on_every_candidate(results).items():
        placements, value = scored.placements, next(iter(scored.values.values())).value[0]
        earned = (
            scorer.grader.contributions(placements, value) * scorer.clusters.weights(value)[relevant.request]
        )
        hits = _chance_within(placements, plan.top_k)
        if (is_repeat := scorer.batch.is_repeat) is not None:
            # Counted only if no order within a tie could push them out of the top k.
            found = {"repeat_pairs_found": hits[is_repeat] == 1, "new_pairs_found": hits[~is_repeat] == 1}
            scored.counts.update({count: int(own.sum()) for count, own in found.items()})
        rows = np.flatnonzero(hits + earned)
        totals.items["earned", name, 0] = by_item(
            relevant.item[rows], hits=hits[rows], contribution=earned[rows]
        )


def _on_every_candidate(results: Mapping[str, Scored]) -> dict[str, Scored]:
    return {name: own for name, own in results.items() if own.values.keys() & {FULL, SHOWN}}


def _chance_within(placements: Placements, k: int) -> Floats:
    return np.clip(k - placements.above, 0, placements.tied) / np.maximum(placements.tied, 1)
