"""Why a model scores as it does: NDCG by cutoff, each item's share, and a sample of lists to look into."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats, Ints, ranges, runs
from eval_core.common.hashes import hash_ids
from eval_core.common.ids import UNKNOWN
from eval_core.engine.models import Model
from eval_core.engine.scoring.plan import Plan
from eval_core.engine.scoring.scorer import BatchScorer, Scored
from eval_core.engine.scoring.totals import Totals
from eval_core.engine.split import CodedSplit
from eval_core.metrics import Metric, RankingMetric
from eval_core.metrics.grader import Grader
from eval_core.ranking.candidates import FULL, SHOWN
from eval_core.ranking.placements import Placements, Ranker
from eval_core.stats.summaries import Tally

CURVE_CUTOFFS = (1, 2, 3, 5, 10, 20, 50, 100)
# Leaks and overlaps are measured on the users of about so many requests or pairs, chosen by a hash of their id.
SAMPLE_REQUESTS, _SAMPLE_PAIRS = 20_000, 1_000_000
_LEAK_DEPTH = 100


def by_item(item: Ints, **columns: Floats | None) -> pl.DataFrame:
    """Return each item's sum of each column, or its number of rows for None."""
    present = np.flatnonzero(np.bincount(item))
    return pl.DataFrame(
        {"item": present}
        | {name: np.bincount(item, own)[present].astype(float) for name, own in columns.items()}
    )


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
    for name, scored in (
        _on_every_candidate(results).items() if isinstance(plan.metrics[0], RankingMetric) else ()
    ):
        placements, value = scored.placements, next(iter(scored.values.values())).value[0]
        earned = (
            scorer.grader.contributions(placements, value) * scorer.clusters.weights(value)[relevant.request]
        )
        hits = _chance_within(placements, plan.top_k)
        if (is_repeat := scorer.batch.is_repeat) is not None:
            found = {"repeat_pairs_found": hits[is_repeat] == 1, "new_pairs_found": hits[~is_repeat] == 1}
            scored.counts.update({count: int(own.sum()) for count, own in found.items()})
        rows = np.flatnonzero(hits + earned)
        totals.items["earned", name, 0] = by_item(
            relevant.item[rows], hits=hits[rows], contribution=earned[rows]
        )


class Sample:
    """Collects the tables `tops` and `hits` of the sampled users, and how often their lists hold each item."""

    def __init__(self, split: CodedSplit, scorer: BatchScorer, plan: Plan) -> None:
        self._plan, self._whole = plan, scorer.batch
        self.tables: dict[str, list[pl.DataFrame]] = defaultdict(list)
        is_sampled = scorer.batch.is_scored & (plan.finds_leaks or plan.describes_top)
        requests, pairs = split.counts.get("requests", split.counts["users"]), split.counts["relevant_pairs"]
        share = min(SAMPLE_REQUESTS / requests, _SAMPLE_PAIRS / pairs)
        if share < 1 and is_sampled.any():
            is_sampled &= hash_ids(scorer.batch.user_ids) < int(share * 2**64)
        self._batch = (
            scorer.batch
            if is_sampled.all()
            else scorer.batch.of_requests(np.flatnonzero(is_sampled))
            if is_sampled.any()
            else None
        )

    def top_needed(self, model: Model) -> int:
        """Return how deep a top spares the model a second ranking."""
        return self._depth(model) if self._batch is self._whole else 0

    def add(self, name: str, model: Model, ranker: Ranker, scored: Scored) -> None:
        if (batch := self._batch) is None or not (depth := self._depth(model)):
            return
        placements = scored.placements if batch is self._whole else ranker.place(batch, depth, depth)
        top, keys, ids = (
            placements.top,
            batch.keys().with_columns(model=pl.lit(name)),
            batch.catalogue.items.ids,
        )
        assert top
        if self._plan.describes_top:
            first = top.first(self._plan.top_k)
            position = np.maximum(first.above, ranges(0, runs(first.request)[1])) + 1
            item = ids.gather(pl.Series(first.item).replace(UNKNOWN, None))
            self.tables["tops"].append(
                keys[first.request]
                .with_columns(item_id=item, position=position)
                .filter(position <= self._plan.top_k)
            )
        if (
            depth == _LEAK_DEPTH
            and self._plan.finds_leaks
            and model.kind != "baseline"
            and batch.day is not None
            and batch.idle is not None
            and batch.history_items is not None
        ):
            counted, top = (batch.history_items > 0) & placements.served_itself, top.first(depth)
            is_listed = counted[top.request] & (top.item != UNKNOWN)
            listed = by_item(top.item[is_listed], lists=None).vstack(
                pl.DataFrame({"item": [UNKNOWN], "lists": [float(counted.sum())]})
            )
            self.tables["listed"].append(listed.with_columns(model=pl.lit(name)))
            # Repeats are hit anyway, and would drown the step that a leak makes.
            request, is_new = batch.relevant.request, True if batch.is_repeat is None else ~batch.is_repeat
            hit = np.zeros(len(request))
            hit[batch.relevant.find(top.request[is_listed], top.item[is_listed])[1]] = 1
            pairs = {
                "item": batch.relevant.item.astype(np.int64),
                "day": batch.day,
                "idle": batch.idle[request],
                "hits": hit,
            }
            self.tables["hits"].append(
                keys["user_id", "model"][request].with_columns(**pairs).filter(counted[request] & is_new)
            )

    def _depth(self, model: Model) -> int:
        plan = self._plan
        # A function that may stop early is not made to score every pair, unless a gate needs its lists anyway.
        may_leak = (
            plan.finds_leaks and model.kind != "baseline" and (model.kind != "function" or plan.top_depth > 0)
        )
        is_whole = model.has_top and model.candidates in (None, SHOWN)
        return is_whole * (_LEAK_DEPTH if may_leak else plan.top_k * plan.describes_top)


def _on_every_candidate(results: Mapping[str, Scored]) -> dict[str, Scored]:
    return {name: own for name, own in results.items() if own.values.keys() & {FULL, SHOWN}}


def _chance_within(placements: Placements, k: int) -> Floats:
    return np.clip(k - placements.above, 0, placements.tied) / np.maximum(placements.tied, 1)
