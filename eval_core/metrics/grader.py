"""Placements → each request's value of each ranking metric."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from eval_core.common.arrays import (
    Bools,
    Floats,
    Indices,
    Ints,
    as_indices,
    looked_up,
    order_within,
    ranges,
    sums_by,
)
from eval_core.common.loops import loop
from eval_core.metrics.formulas import Formulas
from eval_core.metrics.kinds import RankingMetric
from eval_core.metrics.names import Metric, deepest_cutoff
from eval_core.metrics.sampling import sampled_sums
from eval_core.metrics.ties import UNLIMITED, Reach, Ties
from eval_core.metrics.values import Values
from eval_core.ranking.batch import Catalogue
from eval_core.ranking.pairs import Pairs, Sets
from eval_core.ranking.placements import Placements

# A sum of chances that should be 1 misses it by less than this. Anything further off is left to be seen.
_ROUNDING = 1e-10


@dataclass(frozen=True)
class Grader:
    """Grades any number of rankings against one set of grades. A request without a relevant pair has no value."""

    relevant: Pairs
    grades: Floats  # per relevant pair
    by_grade: Sets  # by request, the rows of its relevant pairs, best first
    is_graded: Bools  # per request: whether any of its pairs counts
    outcome: str | None = None  # whose grades these are. It grades only the metrics of that one
    metric_count: int = 0
    groups: Sequence["_Group"] = ()

    @classmethod
    def of(
        cls,
        relevant: Pairs,
        grade: Floats,
        metrics: Sequence[Metric],
        catalogue: Catalogue | None = None,
        outcome: str | None = None,
    ) -> Self:
        grader = cls(relevant, grade, _ideal_order(relevant, grade), relevant.counts > 0, outcome)
        return grader.for_metrics(metrics, catalogue)

    def for_metrics(self, metrics: Sequence[Metric], catalogue: Catalogue | None = None) -> Self:
        """Return a grader of the same grades for other metrics."""
        # Metrics that agree on what is relevant, and on its ideal order, are graded in one pass.
        alike: dict[object, dict[int, RankingMetric]] = defaultdict(dict)
        for row, metric in enumerate(metrics):
            if isinstance(metric, RankingMetric) and metric.outcome == self.outcome:
                weighted_metric = metric if metric.attributes else None
                alike[metric.least_grade, metric.places_unranked, weighted_metric][row] = metric
        groups = [_Group.of(by_row, self, catalogue) for by_row in alike.values()]
        return replace(self, metric_count=len(metrics), groups=groups)

    @property
    def rows(self) -> list[int]:
        """The row numbers of the metrics that it grades."""
        return [row for group in self.groups for row in group.rows]

    def best_first(self, is_listed: Bools) -> Placements:
        """Return the placements of lists of just these pairs, in the ideal order of the first metric."""
        ideal = self.groups[0].within(is_listed).pairs
        above, tied = np.zeros((2, len(is_listed)), dtype=np.int32)
        above[ideal.item] = ranges(0, ideal.counts, np.int32)
        tied[ideal.item] = 1
        return Placements(above, tied, ideal.counts, np.ones(ideal.groups, dtype=bool))

    def within(self, is_member: Bools) -> Self:
        """Return a grader for which only these pairs are relevant."""
        is_graded = self.relevant.sets.count_where(is_member) > 0
        return replace(self, is_graded=is_graded, groups=[group.within(is_member) for group in self.groups])

    def grade(
        self, placements: Placements, negatives: Ints, sample: int | None = None, *, extremes: bool = True
    ) -> Values:
        """Return the values among each request's `negatives`, or their expectation among a `sample` of those.

        Other kinds of metric stay NaN. Without `extremes`, `worst` and `best` may merely repeat the value.
        """
        candidates = negatives + self.relevant.counts
        by_group = [group.values(placements, candidates, sample, extremes) for group in self.groups]
        sides = max(map(len, by_group), default=1)
        values = np.empty((sides, self.metric_count, len(negatives)))
        values[:, sorted(set(range(self.metric_count)) - set(self.rows))] = np.nan
        for group, by_side in zip(self.groups, by_group, strict=True):
            for side in range(sides):
                for row, of_metric in zip(group.rows, by_side[side % len(by_side)], strict=True):
                    _fill(of_metric, group.requests, self.is_graded, values=values[side, row])
        return Values(*values) if sides > 1 else Values.exact(values[0])

    def contributions(self, placements: Placements, value: Floats, weight: Floats) -> tuple[Indices, Floats]:
        """Return pairs, and their shares of their requests' weighted values of the first metric, by what they earn."""
        pairs, earned = self.groups[0].earnings(placements)
        request = looked_up(self.relevant.request, pairs)
        total = sums_by(request, earned, len(value))
        scale = np.divide(value * weight, total, out=np.zeros(len(value)), where=total > 0)
        return pairs, earned * looked_up(np.nan_to_num(scale), request)


@dataclass(frozen=True)
class _Group:
    """Metrics that share their relevant pairs. It numbers only the requests that have one."""

    rows: list[int]  # of its metrics, among the grader's
    formulas: Formulas
    depth: int
    places_unranked: bool
    pairs: Sets  # by request of the batch, the rows of its relevant pairs, best first

    @classmethod
    def of(cls, by_row: dict[int, RankingMetric], grader: Grader, catalogue: Catalogue | None) -> "_Group":
        metrics = list(by_row.values())
        formulas = Formulas(metrics, grader.relevant.item, grader.grades, catalogue)
        pairs = grader.by_grade
        if metrics[0].attributes:
            pairs = _ideal_order(grader.relevant, formulas.terms.gains.by_pair[0])
        depth = min(deepest_cutoff(metrics) or UNLIMITED, UNLIMITED)
        group = cls(list(by_row), formulas, depth, metrics[0].places_unranked, pairs)
        return group.within(grader.grades >= metrics[0].least_grade) if metrics[0].least_grade else group

    def within(self, is_member: Bools) -> "_Group":
        return replace(self, pairs=self.pairs.where(looked_up(is_member, self.pairs.item)))

    @cached_property
    def requests(self) -> Ints:
        return np.flatnonzero(self.pairs.counts)

    def values(
        self, placements: Placements, candidates: Ints, sample: int | None, extremes: bool
    ) -> list[list[Floats]]:
        """Return each metric's values: the expected ones and, unless they are the same, the worst and the best."""
        terms = self.formulas.terms
        relevant = self._ideal.counts
        others = candidates.take(self.requests) - relevant
        if sample is None and not self.places_unranked:
            ties = self._ranked_ties(placements)
        else:
            ties = self._ties_among(placements, others)

        has_extremes = extremes and not ties.are_single
        if sample is not None:
            sums = list(
                sampled_sums(ties, terms, relevant, others, sample, self.depth)[: 3 if has_extremes else 1]
            )
            others = np.minimum(others, sample)
        else:
            sums = [terms.sums(ties, relevant)]
            if has_extremes:
                sums.append(terms.sums(ties.broken(self.depth, at_worst=True), relevant))
                sums.append(terms.sums(ties.broken(self.depth, at_worst=False), relevant))
        return [self.formulas.values(earned, self._fixed_columns, others) for earned in sums]

    def earnings(self, placements: Placements) -> tuple[Indices, Floats]:
        """Return the pairs that may earn something of the first metric, and how much."""
        if self.places_unranked:  # Where a pair earns by lowering the value, all share alike.
            return self.pairs.item, np.ones(len(self.pairs.item))
        terms = self.formulas.terms
        ties = self._ranked_ties(placements)
        table, shape_of = replace(terms, credits=terms.credits[:1]).credits_of(ties, self._ideal.counts)
        gain = looked_up(terms.gains.by_pair[0], ties.pairs)
        return ties.pairs, gain * np.repeat(table[:, 0].take(shape_of), ties.relevant_tied)

    def _ranked_ties(self, placements: Placements) -> Ties:
        """Return the ties that begin before the deepest cutoff."""
        unlimited = np.full(len(self.requests), UNLIMITED)
        return Ties.of(
            self._ideal, placements, Reach(self.depth, self.depth, above_unranked=unlimited, others=unlimited)
        )

    def _ties_among(self, placements: Placements, others: Ints) -> Ties:
        """Return the ties that sampling could lift before the cutoff. What a ranking leaves out ties behind it."""
        # Without any ranking, relevant items come last or, for most metrics, nowhere.
        unserved = others if self.places_unranked else UNLIMITED
        above_unranked = np.where(
            placements.served[self.requests], placements.length[self.requests], unserved
        )
        return Ties.of(
            self._ideal, placements, Reach(UNLIMITED, self.depth, above_unranked.astype(np.int64), others)
        )

    @cached_property
    def _ideal(self) -> Sets:
        """`pairs`, for just the requests that have a relevant pair."""
        return Sets(np.append(self.pairs.starts.take(self.requests), len(self.pairs.item)), self.pairs.item)

    @cached_property
    def _fixed_columns(self) -> list[pl.Series]:
        return self.formulas.fixed_columns(self._ideal)


def _ideal_order(relevant: Pairs, worth: Floats) -> Sets:
    is_level = not len(worth) or worth.min() == worth.max()
    rows = np.arange(len(worth)) if is_level else order_within(relevant.request, -worth)
    return Sets(relevant.starts, as_indices(rows))


@loop
def _fill(of_requests: Floats, requests: Ints, is_graded: Bools, values: Floats) -> None:
    """Put these requests' values in place. A graded request that has no pair of a high enough grade gets 0."""
    for request in range(len(values)):
        values[request] = 0.0 if is_graded[request] else np.nan
    for number in range(len(requests)):
        value = of_requests[number]
        values[requests[number]] = 1.0 if abs(value - 1) < _ROUNDING else value
