"""nightrank itself, behind the same interface as its peers."""

from typing import Any

import numpy as np

import eval_core
from benchmarks.peers import TIMED_METRICS

FRAMES = "polars"


def means(recs: Any, truth: Any, cutoffs: list[int], items: int | None = None) -> dict[str, float]:
    """With `items`, the size of the catalogue, each metric is also taken among 100 sampled negatives."""
    metrics = [f"{metric}@{k}" for k in cutoffs for metric in TIMED_METRICS]
    sampling = {"catalogue": np.arange(items), "sampled": ["uniform:100"]} if items else {}
    result = eval_core.evaluate(recs, truth, metrics=metrics, **sampling)
    return {metric: result[metric] for metric in metrics}
