"""One model against one batch: each request's value of each metric, among each kind of candidates."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from eval_core.common.arrays import Floats, Ints
from eval_core.engine.scoring.judge import Judge
from eval_core.engine.scoring.scoring import Scoring
from eval_core.errors import InputError
from eval_core.metrics import Metric, ProbabilityMetric, TopItems, TopMetric
from eval_core.metrics.values import Values
from eval_core.ranking.batch import Batch
from eval_core.ranking.candidates import (
    SHOWN,
    Sampling,
    charged_for_missing,
    count_popular_negatives,
    is_sampling,
    others_listed,
)
from eval_core.ranking.matching import KeyedLists
from eval_core.ranking.placements import Placements, Ranker
from eval_core.ranking.rank import OutcomePlacer, place_eligible
from eval_core.stats.summaries import Clusters


@dataclass
class Scored:
    """One model's results on one batch."""

    ranker: Ranker
    by_outcome: dict[str | None, Placements]  # under None, those of the relevant items
    values: dict[str, Values]  # by candidates, those that were not sampled first
    depth: int | None = None  # how far down the model was asked to rank
    counts: Counter[str] = field(default_factory=Counter)
    tops: dict[int, TopItems] = field(default_factory=dict)  # by cutoff

    @property
    def placements(self) -> Placements:
        return self.by_outcome[None]

    @property
    def unsampled(self) -> Values:
        """The values among all the candidates that the model ranked."""
        return next(iter(self.values.values()))


class BatchScorer:
    """Scores any number of models on one batch, by the relevance and by each outcome that a metric names."""

    def __init__(self, batch: Batch, scoring: Scoring) -> None:
        self._batch = batch
        self._scoring = scoring
        self._plan = scoring.plan
        self._denominators: dict[int, Floats] = {}
        self.judges = {outcome: Judge(batch, outcome, scoring) for outcome in self._plan.outcomes}
        self._placer = OutcomePlacer({outcome: judge.batch for outcome, judge in self.judges.items()})
        self.clusters = replace(Clusters.of(batch.user, self._plan.average), denominators=self._denominators)

    def score(self, name: str, ranker: Ranker, top: int = 0) -> Scored:
        """Rank and grade the batch. `top` asks for at least that many of each request's first items."""
        model = self._scoring.models[name]
        if model.candidates in (None, SHOWN):
            scored = self._score_ranking(name, ranker, max(top, self._plan.top_depth) if model.has_top else 0)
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

    def in_one_table(self, by_outcome: Mapping[str | None, Values]) -> Values:
        """Return every metric's values, given what each judge made of one ranking."""
        values, *_ = by_outcome.values()
        for outcome, of_outcome in list(by_outcome.items())[1:]:
            values = values.with_rows(self.judges[outcome].grader.rows, of_outcome)
        return values

    def _score_ranking(self, name: str, ranker: Ranker, top: int) -> Scored:
        """Score a model that ranks all of the split's candidates."""
        samplings = self._plan.samplings if self._scoring.models[name].sampled else ()
        # An item far down the catalogue can still come first among a few uniform negatives.
        needs_every_place = any(sampling.kind == "uniform" for sampling in samplings)
        depth = None if needs_every_place else self._plan.depth_of(name)
        placed = self._placer.place(ranker, depth, top)
        judges = self.judges.items()
        unsampled = {outcome: judge.unsampled(placed[outcome]) for outcome, judge in judges}
        values = {self._scoring.split.candidates: self.in_one_table(unsampled)}
        for sampling in samplings:
            sampled = {outcome: judge.sampled(ranker, placed[outcome], sampling) for outcome, judge in judges}
            values[str(sampling)] = self.in_one_table(sampled)
        return Scored(ranker, placed, values, depth)

    def _score_candidate_sets(self, ranker: Ranker, name: str) -> Scored:
        """Score lists that rank given candidates only. A name such as popular:100 says how many negatives are due.

        The sets hold the relevant items, and not those of any outcome, whose metrics therefore have no value.
        """
        batch = self._batch
        judge = self.judges[None]
        placements = place_eligible(ranker, batch, None)
        negatives = np.where(placements.served, others_listed(batch, placements), batch.negatives)
        _, _, size = name.partition(":")
        if size:
            placements = charged_for_missing(batch, placements, int(size))
            negatives = np.maximum(negatives, np.minimum(int(size), batch.negatives))
        if is_sampling(name) and isinstance(ranker, KeyedLists):
            drawn = judge.sets(Sampling.parse(name))
            served = placements.served & batch.is_scored
            placements.counts.update(count_popular_negatives(batch, ranker, drawn, served))
        return Scored(ranker, {None: placements}, {name: judge.grader.grade(placements, negatives)})

    def _count_served(self, placements: Placements) -> dict[str, int]:
        """Count users, and any requests, by who served them. A user counts by their best-served request."""
        # 0: not scored, 1: no list, 2: the fallback's, 3: the model's.
        level = (placements.served.astype(np.int8) + placements.served_itself + 1) * self._batch.is_scored
        first = self.clusters.first
        counts = _count_levels("users", level if first is None else np.maximum.reduceat(level, first))
        if self._batch.request_ids is not None:
            counts |= _count_levels("requests", level)
        if len(self.judges) > 1:
            is_for_outcome = self._batch.is_judged & ~self._batch.is_scored
            counts["outcome_requests_without_list"] = int((is_for_outcome & ~placements.served).sum())
        return counts

    def _add_top_metrics(self, scored: Scored) -> None:
        """Fill in the values of the metrics of the top k, which the grader leaves out. They are never sampled."""
        for row, metric in enumerate(self._plan.per_request):
            if isinstance(metric, TopMetric) and (top := self.top(scored, metric.k or 0)):
                _fill(scored.unsampled, row, np.where(self._batch.is_scored, metric.per_request(top), np.nan))

    def _add_probability_metrics(self, scored: Scored) -> None:
        """Fill in each request's numerator of the metrics of probabilities, and note its denominator."""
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
            f"The metric '{metric}' gives a request the value {outside[0]:g}, outside its `bounds` of {low:g} to "
            f"{high:g}. Correct the metric's formula or its `bounds`."
        )
