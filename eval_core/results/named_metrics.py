"""What is known of a metric from its name in a table."""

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


def is_lower_better(metric: str) -> bool:
    definition = metric_class(metric)
    return definition is not None and definition.higher_is_better is False
