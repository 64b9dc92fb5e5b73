"""One model against one batch: each request's value of each metric, among each kind of candidates."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from eval_core.common.arrays import Floats, Ints, runs
from eval_core.engine.models import BoundModel
from eval_core.engine.scoring.scoring import Scoring
from eval_core.errors import InputError
from eval_core.metrics import Metric, ProbabilityMetric, TopItems, TopMetric
from eval_core.metrics.grader import Grader
from eval_core.metrics.values import Values
from eval_core.ranking.batch import Batch, Pairs
from eval_core.ranking.candidates import (
    SHOWN,
    Sampling,
    charged_for_missing,
    count_popular_negatives,
    is_sampling,
    others_listed,
    place_among,
    with_negatives,
)
from eval_core.ranking.matching import KeyedLists
from eval_core.ranking.placements import Placements, Ranker
from eval_core.stats.summaries import Clusters


@dataclass
class Scored:
    """One model's results on one batch."""

    ranker: Ranker
    placements: Placements
    values: dict[str, Values]  # by candidates, those that were not sampled first
    depth: int | None = None  # how far down the model was asked to rank
    counts: Counter[str] = field(default_factory=Counter)
    tops: dict[int, TopItems] = field(default_factory=dict)  # by cutoff

    @property
    def unsampled(self) -> Values:
        """The values among all the candidates that the model ranked."""
        return next(iter(self.values.values()))


class BatchScorer:
    """Scores any number of models on one batch, sharing its ideal lists and its drawn candidates."""

    def __init__(self, batch: Batch, scoring: Scoring) -> None:
        self._batch = batch
        self._scoring = scoring
        self._plan = scoring.plan
        self._drawn: dict[Sampling, Pairs] = {}
        self._denominators: dict[int, Floats] = {}
        self.grader = _grader_of(batch, self._plan.per_request)
        first_requests = None if batch.user is None else runs(batch.user)[0]
        self.clusters = Clusters(first_requests, self._plan.average, self._denominators)

    def score(self, model: BoundModel, ranker: Ranker, top: int = 0) -> Scored:
        """Rank and grade the batch. `top` asks for at least that many of each request's first items."""
        if model.candidates in (None, SHOWN):
            scored = self._score_ranking(
                model, ranker, max(top, self._plan.top_depth) if model.has_top else 0
            )
        else:
            scored = self._score_candidate_sets(ranker, str(model.candidates))
        scored.counts.update(scored.placements.counts | self._count_served(scored.placements))
        self._add_top_metrics(scored)
        if model.kind != "baseline":
            self._add_probability_metrics(scored)
        for metric, values in zip(self._plan.per_request, scored.unsampled.value, strict=True):
            if not metric.is_built_in():
                _check_bounds(metric, values)
        return scored

    def top(self, scored: Scored, k: int) -> TopItems | None:
        """Return the top k of the requests that are scored."""
        top = scored.placements.top
        if top and k not in scored.tops:
            if not self._batch.is_scored.all():
                top = top[self._batch.is_scored[top.request]]
            scored.tops[k] = TopItems.of(top, k, self._batch)
        return scored.tops.get(k)

    def _score_ranking(self, model: BoundModel, ranker: Ranker, top: int) -> Scored:
        """Score a model that ranks all of the split's candidates."""
        samplings = self._plan.samplings if model.sampled else ()
        # An item far down the catalogue can still come first among a few uniform negatives.
        depth = None if any(sampling.kind == "uniform" for sampling in samplings) else self._plan.depth
        placements = ranker.place(self._batch, depth, top)
        values = {self._scoring.split.candidates: self.grader.grade(placements, self._batch.negatives)}
        values |= {str(sampling): self._sampled(ranker, placements, sampling) for sampling in samplings}
        return Scored(ranker, placements, values, depth)

    def _score_candidate_sets(self, ranker: Ranker, name: str) -> Scored:
        """Score lists that rank given candidates only. A name such as popular:100 says how many negatives are due."""
        batch = self._batch
        placements = ranker.place(batch, None)
        negatives = np.where(placements.served, others_listed(batch, placements), batch.negatives)
        _, _, size = name.partition(":")
        if size:
            placements = charged_for_missing(batch, placements, int(size))
            negatives = np.maximum(negatives, np.minimum(int(size), batch.negatives))
        if is_sampling(name) and isinstance(ranker, KeyedLists):
            drawn = self._sets(Sampling.parse(name))
            served = placements.served & batch.is_scored
            placements.counts.update(count_popular_negatives(batch, ranker, drawn, served))
        return Scored(ranker, placements, {name: self.grader.grade(placements, negatives)})

    def _sampled(self, ranker: Ranker, in_catalogue: Placements, sampling: Sampling) -> Values:
        batch = self._batch
        if sampling.kind == "uniform":  # Its expectation is exact, so nothing is drawn.
            return self.grader.grade(in_catalogue, batch.negatives, sampling.size)
        sets = self._sets(sampling)
        in_sets = place_among(sets, ranker.score(batch, sets), batch, in_catalogue.served)
        return self.grader.grade(in_sets, sets.counts - batch.relevant.counts)

    def _sets(self, sampling: Sampling) -> Pairs:
        if sampling not in self._drawn:
            negatives = self._scoring.sampler(sampling.kind).draw(self._batch, sampling.size)
            self._drawn[sampling] = with_negatives(self._batch, negatives)
        return self._drawn[sampling]

    def _count_served(self, placements: Placements) -> dict[str, int]:
        """Count users, and any requests, by who served them. A user counts by their best-served request."""
        # 0: not scored, 1: no list, 2: the fallback's, 3: the model's.
        level = (placements.served.astype(np.int8) + placements.served_itself + 1) * self._batch.is_scored
        first = self.clusters.first
        counts = _count_levels("users", level if first is None else np.maximum.reduceat(level, first))
        if self._batch.request_ids is not None:
            counts |= _count_levels("requests", level)
        return counts

    def _add_top_metrics(self, scored: Scored) -> None:
        """Fill in their rows, which the grader leaves out. They have no sampled values."""
        for row, metric in enumerate(self._plan.per_request):
            if isinstance(metric, TopMetric) and (top := self.top(scored, metric.k or 0)):
                _fill(scored.unsampled, row, np.where(self._batch.is_scored, metric.per_request(top), np.nan))

    def _add_probability_metrics(self, scored: Scored) -> None:
        """Fill in their rows with each request's numerator, and note its denominator."""
        metrics = {
            row: metric
            for row, metric in enumerate(self._plan.per_request)
            if isinstance(metric, ProbabilityMetric)
        }
        if not metrics:
            return
        assert self._batch.shown
        shown = self._batch.shown.pairs
        chances = scored.ranker.score(self._batch, shown)
        scored.counts["scores_not_probabilities"] = int((~((chances >= 0) & (chances <= 1))).sum())
        chances = np.nan_to_num(chances).clip(0, 1)
        for row, metric in metrics.items():
            numerators, denominators = metric.terms(chances, self._rewarded)
            _fill(scored.unsampled, row, np.add.reduceat(numerators, shown.starts[:-1]))
            self._denominators[row] = np.add.reduceat(denominators, shown.starts[:-1])

    @cached_property
    def _rewarded(self) -> Floats:
        """Per shown item, whether it was rewarded. Where no label of the split is above 1, the labels are rates."""
        assert self._batch.shown
        shown = self._batch.shown.pairs
        rows, pairs = self._batch.relevant.find(shown.request, shown.item)
        rewarded = np.zeros(len(shown))
        rewarded[rows] = self._batch.grade[pairs] if self._scoring.split.highest_grade <= 1 else 1
        return rewarded


def _grader_of(batch: Batch, metrics: tuple[Metric, ...]) -> Grader:
    """Return a grader, which the batch keeps for the next call unless a user's code could change meanwhile."""
    grader: Grader | None = batch.prepared.get(metrics)
    if grader is None:
        grader = Grader.of(batch.relevant, batch.grade, metrics, batch.catalogue)
        batch.prepared.clear()
        if all(metric.is_built_in() for metric in metrics):
            batch.prepared[metrics] = grader
    return grader


def _count_levels(noun: str, level: Ints) -> dict[str, int]:
    _, without_list, on_fallback, served = np.bincount(level, minlength=4).tolist()
    counts = {f"{noun}_without_list": without_list, f"{noun}_served": served}
    if on_fallback:
        counts[f"{noun}_on_fallback"] = on_fallback
    return counts


def _fill(values: Values, row: int, exact: Floats) -> None:
    values.value[row] = values.worst[row] = values.best[row] = exact


def _check_bounds(metric: Metric, values: Floats) -> None:
    """Raise if a user's metric leaves its declared bounds, on which the gate relies."""
    low, high = metric.bounds
    outside = values[(values < low - 1e-9) | (values > high + 1e-9)]
    if len(outside) and not isinstance(metric, ProbabilityMetric):
        raise InputError(
            f"The metric '{metric}' gives a request {outside[0]:g}, outside its `bounds` of {low:g} to {high:g}. "
            "Correct one or the other."
        )
