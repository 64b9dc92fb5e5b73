"""The metrics, a file per family, and the arithmetic that they share. No I/O.

To add one, subclass one of these kinds and give it a `name`. docs/metrics.md has an example.
"""

from eval_core.metrics import accuracy, beyond_accuracy, slates  # noqa: F401  Importing registers them.
from eval_core.metrics.credit import Discounted
from eval_core.metrics.kinds import CatalogueMetric, ProbabilityMetric, RankingMetric, Sums, TopMetric
from eval_core.metrics.names import Metric
from eval_core.metrics.top import ItemCounts, TopItems

__all__ = [
    "CatalogueMetric",
    "Discounted",
    "ItemCounts",
    "Metric",
    "ProbabilityMetric",
    "RankingMetric",
    "Sums",
    "TopItems",
    "TopMetric",
]
