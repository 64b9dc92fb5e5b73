"""Each model's mean of each metric, and each pair's mean difference: `metrics` and `comparisons`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from eval_core.engine.scoring.collectors.collector import Collector, gathered, merged_tallies
from eval_core.engine.scoring.part import ScoredPart
from eval_core.engine.scoring.scorer import Scored
from eval_core.engine.scoring.scoring import Scoring
from eval_core.errors import InputError
from eval_core.metrics import TopMetric
from eval_core.metrics.grader import Grader
from eval_core.metrics.segments import ALL
from eval_core.metrics.values import Values
from eval_core.stats.comparisons import tally_differences
from eval_core.stats.summaries import EVERYONE, Tally, UserGroups


@dataclass(frozen=True)
class Means(Collector):
    """Rows of moments, or None where there is no metric per request, or no pair of models."""

    metrics: pl.DataFrame | None
    differences: pl.DataFrame | None

    @classmethod
    def of(cls, part: ScoredPart) -> Self:
        tallies = _Tallies(part)
        if part.plan.names:
            tallies.add_users()
        tallies.add_default_top_metrics()
        if part.plan.names and part.plan.segments_items:
            tallies.add_item_segments()
        return cls(*(tally.frame() if tally else None for tally in (tallies.metrics, tallies.differences)))

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        metrics = merged_tallies(part.metrics for part in parts)
        return cls(metrics, merged_tallies(part.differences for part in parts))

    @property
    def rows(self) -> int:
        return sum(len(tally) for tally in (self.metrics, self.differences) if tally is not None)

    def main_weights(self, scoring: Scoring) -> dict[str, float]:
        """Return, by model, the number of users or requests that its main metric is a mean over."""
        assert self.metrics is not None
        main = scoring.plan.metrics[0]
        rows = self.metrics.filter(
            pl.col("weight") > 0, segment=ALL, metric=str(main), candidates=scoring.split.candidates
        )
        if rows.is_empty():
            raise InputError(
                f"No request has a value of {main}, the main metric. Every request lacks something that the metric "
                "needs, such as a weight, a relevant item of the metric's outcome, or an item that is not relevant. "
                "Put another metric first."
            )
        return dict(rows["model", "weight"].rows())


class _Tallies:
    """Tallies one part's values, and keeps those per request."""

    def __init__(self, part: ScoredPart) -> None:
        self.metrics = Tally()
        self.differences = Tally()
        self._part = part
        self._names = part.plan.names
        self._clusters = part.scorer.clusters
        self._unsampled = part.scoring.split.candidates

    def add_users(self) -> None:
        """Add all users, and each of their segments, among every kind of candidates."""
        part = self._part
        by_candidates: dict[str, dict[str, Values]] = {}
        for model, scored in part.results.items():
            for candidates, values in scored.values.items():
                by_candidates.setdefault(candidates, {})[model] = values
        for candidates, by_model in by_candidates.items():
            for model, values in by_model.items():
                self._add_means(values, model, candidates, EVERYONE)
                if part.user_groups:
                    self._add_means(values, model, candidates, part.user_groups)
                self._keep(values, model, candidates, ALL)
            tally_differences(
                self.differences, by_model, candidates, self._names, self._clusters, part.scoring.lists
            )
            if part.user_groups and candidates == self._unsampled:
                self._add_main_differences(by_model, part.user_groups)

    def add_default_top_metrics(self) -> None:
        """Add the metrics of the top k that nobody asked for, over all users only."""
        part = self._part
        metrics = [metric for metric in part.plan.default_top_metrics if isinstance(metric, TopMetric)]
        for model, scored in part.results.items():
            for metric in metrics:
                if top := part.scorer.top(scored, part.plan.top_k):
                    values = Values.exact(metric.per_request(top)[None])
                    columns = self._clusters.without_denominators.tally_with_extremes(values)
                    self.metrics.add(columns, [str(metric)], model=model, candidates=self._unsampled)

    def add_item_segments(self) -> None:
        """Add each segment of relevant items, graded as if it were all that is relevant."""
        part = self._part
        judges = part.scorer.judges
        members = gathered(
            {
                segment: (outcome, is_member)
                for segment, is_member in part.scoring.item_segments.members(judge.batch)
            }
            for outcome, judge in judges.items()
        )
        for segment, by_outcome in members.items():
            graders = {outcome: judges[outcome].grader.within(is_member) for outcome, is_member in by_outcome}
            by_model = {model: self._graded(scored, graders) for model, scored in part.unsampled.items()}
            everyone = UserGroups([segment])
            for model, values in by_model.items():
                self._add_means(values, model, self._unsampled, everyone)
                if segment.lower() in part.plan.kept_segments:
                    self._keep(values, model, self._unsampled, segment)
            self._add_main_differences(by_model, everyone)

    def _graded(self, scored: Scored, graders: Mapping[str | None, Grader]) -> Values:
        scorer = self._part.scorer
        by_outcome = {
            outcome: grader.grade(scored.by_outcome[outcome], scorer.judges[outcome].batch.negatives)
            for outcome, grader in graders.items()
        }
        return scorer.in_one_table(by_outcome)

    def _add_means(self, values: Values, model: str, candidates: str, groups: UserGroups) -> None:
        columns = self._clusters.tally_with_extremes(values, groups)
        self.metrics.add(columns, self._names, groups.names, model=model, candidates=candidates)

    def _add_main_differences(self, by_model: Mapping[str, Values], groups: UserGroups) -> None:
        main = self._names[:1]
        tally_differences(self.differences, by_model, self._unsampled, main, self._clusters, groups=groups)

    def _keep(self, values: Values, model: str, candidates: str, segment: str) -> None:
        """Hand on a row per request, with a column per metric."""
        part = self._part
        value = values.value.copy() if self._clusters.denominators else values.value
        with np.errstate(divide="ignore", invalid="ignore"):
            for row, denominator in self._clusters.denominators.items():
                value[row] = np.where(denominator > 0, value[row] / denominator, np.nan)
        is_missing = np.isnan(value)
        metrics = [
            pl.Series(name, value[row], nan_to_null=bool(is_missing[row].any()))
            for row, name in enumerate(self._names)
        ]
        labels = part.labels(model=model, candidates=candidates, segment=segment)
        rows = part.coded_keys.hstack([*labels, *metrics])
        is_kept = part.batch.is_judged if segment == ALL else ~is_missing.all(axis=0)
        part.keep("values", rows if is_kept.all() else rows.filter(np.asarray(is_kept)))
