"""One model against one batch: each request's value of each metric, among each kind of candidates."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from eval_core.common.arrays import Floats, runs
from eval_core.engine.models import Model
from eval_core.engine.scoring.plan import Plan
from eval_core.errors import InputError
from eval_core.metrics import Metric, ProbabilityMetric, TopItems, TopMetric
from eval_core.metrics.grader import Grader
from eval_core.metrics.values import Values
from eval_core.ranking.batch import Batch, Pairs
from eval_core.ranking.candidates import (
    FULL,
    SHOWN,
    Sampling,
    charged_for_missing,
    count_popular_negatives,
    is_sampling,
    others_listed,
    place_among,
    with_negatives,
)
from eval_core.ranking.draws import Sampler
from eval_core.ranking.lists import KeyedLists
from eval_core.ranking.placements import Placements, Ranker
from eval_core.stats.summaries import Clusters


@dataclass
class Scored:
    placements: Placements
    values: dict[str, Values]  # by candidates, those that were not sampled first
    depth: int | None = None  # how far down the model was asked to rank
    counts: Counter[str] = field(default_factory=Counter)
    tops: dict[int, TopItems] = field(default_factory=dict)  # by cutoff


class BatchScorer:
    """Scores any number of models on one batch, sharing its ideal lists and its drawn candidates."""

    def __init__(self, batch: Batch, plan: Plan, sampler: Callable[[str], Sampler]) -> None:
        self.batch, self._plan, self._sampler = batch, plan, sampler
        self.grader = Grader(batch.relevant, batch.grade, plan.per_request, catalogue=batch.catalogue)
        self._drawn: dict[Sampling, Pairs] = {}
        self._denominators: dict[int, Floats] = {}
        self.clusters = Clusters(
            None if batch.user is None else runs(batch.user)[0], plan.average, self._denominators
        )

    def score(self, model: Model, ranker: Ranker, top: int = 0) -> Scored:
        batch, top = self.batch, max(top, self._plan.top_depth) * model.has_top
        if model.candidates and model.candidates != SHOWN:
            scored = self._score_candidate_sets(ranker, model.candidates)
        else:
            samplings = self._plan.samplings if model.sampled else ()
            # An item far down the catalogue can still come first among a few uniform negatives.
            depth = None if any(own.kind == "uniform" for own in samplings) else self._plan.depth
            placements = ranker.place(batch, depth, top)
            values = {SHOWN if batch.shown else FULL: self.grader.among(placements, batch.negatives)}
            values |= {str(sampling): self._sampled(ranker, placements, sampling) for sampling in samplings}
            scored = Scored(placements, values, depth)
        scored.counts.update(scored.placements.counts | self._count_served(scored.placements))
        self._add_other_metrics(scored, model, ranker)
        for metric, values_of in zip(
            self._plan.per_request, next(iter(scored.values.values())).value, strict=True
        ):
            if not metric.is_built_in():
                _check_bounds(metric, values_of)
        return scored

    def top(self, scored: Scored, k: int) -> TopItems | None:
        """Return the top k of the requests that are scored."""
        if (top := scored.placements.top) and k not in scored.tops:
            scored.tops[k] = TopItems.of(
                top if self.batch.is_scored.all() else top[self.batch.is_scored[top.request]], k, self.batch
            )
        return scored.tops.get(k)

    def _score_candidate_sets(self, ranker: Ranker, name: str) -> Scored:
        """Score lists that rank given candidates only. A name such as popular:100 says how many negatives are due."""
        batch = self.batch
        placements = ranker.place(batch, None)
        negatives = np.where(placements.served, others_listed(batch, placements), batch.negatives)
        if size := name.partition(":")[2]:
            placements = charged_for_missing(batch, placements, int(size))
            negatives = np.maximum(negatives, np.minimum(int(size), batch.negatives))
        if is_sampling(name) and isinstance(ranker, KeyedLists):
            drawn, served = self._sets(Sampling.parse(name)), placements.served & batch.is_scored
            placements.counts.update(count_popular_negatives(batch, ranker.of(batch), drawn, served))
        return Scored(placements, {name: self.grader.among(placements, negatives)})

    def _sampled(self, ranker: Ranker, whole: Placements, sampling: Sampling) -> Values:
        batch = self.batch
        if sampling.kind == "uniform":
            return self.grader.among(whole, batch.negatives, sampling.size)
        sets = self._sets(sampling)
        drawn = place_among(sets, ranker.score(batch, sets), batch, whole.served)
        return self.grader.among(drawn, sets.counts - batch.relevant.counts)

    def _sets(self, sampling: Sampling) -> Pairs:
        if sampling not in self._drawn:
            self._drawn[sampling] = with_negatives(
                self.batch, self._sampler(sampling.kind).draw(self.batch, sampling.size)
            )
        return self._drawn[sampling]

    def _count_served(self, placements: Placements) -> dict[str, int]:
        """A user is counted by the best that any of their requests got."""
        batch, first = self.batch, self.clusters.first
        level = (placements.served.astype(np.int8) + placements.served_itself + 1) * batch.is_scored
        levels = {"users": level if first is None else np.maximum.reduceat(level, first)}
        if batch.request_ids is not None:
            levels["requests"] = level
        return {
            f"{unit}_{outcome}": int(count)
            for unit, own in levels.items()
            for outcome, count in zip(
                ("without_list", "on_fallback", "served"), np.bincount(own, minlength=4)[1:], strict=True
            )
            if count or outcome != "on_fallback"
        }

    def _add_other_metrics(self, scored: Scored, model: Model, ranker: Ranker) -> None:
        """Fill in the rows that the grader left out. They have no sampled values."""
        values, shown, chances = next(iter(scored.values.values())), self.batch.shown, None
        for row, metric in enumerate(self._plan.per_request):
            if isinstance(metric, TopMetric) and (top := self.top(scored, metric.k or 0)):
                own = np.where(self.batch.is_scored, metric.per_request(top), np.nan)
            elif isinstance(metric, ProbabilityMetric) and shown and model.kind != "baseline":
                chances = ranker.score(self.batch, shown.pairs) if chances is None else chances
                scored.counts["scores_not_probabilities"] = int((~((chances >= 0) & (chances <= 1))).sum())
                rewarded = self.batch.relevant.holds(shown.pairs.request, shown.pairs.item).astype(float)
                terms = metric.terms(np.nan_to_num(chances).clip(0, 1), rewarded)
                own, self._denominators[row] = (
                    np.add.reduceat(part, shown.pairs.starts[:-1]) for part in terms
                )
            else:
                continue
            values.value[row] = values.worst[row] = values.best[row] = own


def _check_bounds(metric: Metric, values: Floats) -> None:
    """The gate relies on them."""
    low, high = metric.bounds
    outside = values[(values < low - 1e-9) | (values > high + 1e-9)]
    if len(outside) and not isinstance(metric, ProbabilityMetric):
        raise InputError(
            f"The metric '{metric}' gives a request {outside[0]:g}, outside its `bounds` of {low:g} to {high:g}. "
            "Correct one or the other."
        )
