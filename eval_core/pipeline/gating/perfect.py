"""The value that a full leak would get, against which a gain on a built-in baseline is judged."""

import numpy as np

from eval_core.engine.coded_split import CodedSplit
from eval_core.metrics import Metric
from eval_core.metrics.grader import Grader
from eval_core.ranking.placements import Placements
from eval_core.stats.summaries import Average, Clusters


def perfect_value(split: CodedSplit, name: str, average: Average) -> float:
    """Return the mean for lists of exactly the relevant items, in any order. For precision it is far below 1."""
    metric = Metric.parse(name)
    total = weight = 0.0
    for whole_batch in split:
        batch = whole_batch.of_outcome(metric.graded_by)
        relevant = batch.relevant
        served = np.ones(len(batch), dtype=bool)
        in_one_tie = Placements(
            np.zeros_like(relevant.request), relevant.counts[relevant.request], relevant.counts, served
        )
        grader = Grader.of(relevant, batch.grade, [metric], batch.catalogue, metric.graded_by)
        [values] = grader.grade(in_one_tie, batch.negatives, extremes=False).value
        weights = Clusters.of(batch.user, average).weights(values)
        total += float(np.nansum(values * weights))
        weight += float(weights.sum())
    return total / weight if weight else np.inf
