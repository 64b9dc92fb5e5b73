"""What is known of a metric from its name in a table."""

import math
import re

from eval_core.metrics.names import REGISTRY, Metric


def metric_kind(metric: str) -> str:
    """Return a metric's name without its options and its cutoff.

    >>> metric_kind("ndcg(gain=exp)@10")
    'ndcg'
    """
    return metric.partition("@")[0].partition("(")[0]


def metric_class(metric: str) -> type[Metric] | None:
    """Return the class behind a metric's name. A stored run may name a plugin's, which is no longer there."""
    return REGISTRY.get(metric_kind(metric))


def outcome_of(metric: str) -> str | None:
    """Return the outcome that a metric is graded by, or None for the relevance.

    >>> outcome_of("cg(outcome=revenue,gain=binary)@10")
    'revenue'
    """
    option = re.search(r"[(,]outcome=([^,)]+)", metric)
    return option[1] if option else None


def within_bounds(metric: str, value: float) -> float:
    """Return the nearest value that the metric can take. On few users, a t interval reaches beyond those.

    >>> within_bounds("ndcg@10", 3.4), within_bounds("ndcg@10", -2.7), within_bounds("dcg@10", 3.4)
    (1.0, 0.0, 3.4)
    """
    lowest, highest = _bounds(metric)
    return min(max(value, lowest), highest)


def within_range(metric: str, difference: float) -> float:
    """Return the nearest difference that two values of the metric can have.

    >>> within_range("ndcg@10", -3.4), within_range("dcg@10", -3.4)
    (-1.0, -3.4)
    """
    lowest, highest = _bounds(metric)
    return min(max(difference, lowest - highest), highest - lowest)


def _bounds(metric: str) -> tuple[float, float]:
    definition = metric_class(metric)
    return definition.bounds if definition else (-math.inf, math.inf)


def is_lower_better(metric: str) -> bool:
    definition = metric_class(metric)
    return definition is not None and definition.higher_is_better is False
