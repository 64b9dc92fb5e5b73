"""nightrank on a prepared `Split`, given the matrix that a model's `recommend` returns."""

import numpy as np
import polars as pl

from benchmarks.peers import TIMED_METRICS
from eval_core import Split, TopK

FRAMES = "polars"


def prepared(recs: pl.DataFrame, truth: pl.DataFrame) -> tuple[tuple[np.ndarray, np.ndarray], Split]:
    length = recs["rank"].max()
    return (recs["user_id"][::length].to_numpy(), recs["item_id"].to_numpy().reshape(-1, length)), Split(
        truth
    )


def means(recs: tuple[np.ndarray, np.ndarray], split: Split, cutoffs: list[int]) -> dict[str, float]:
    metrics = [f"{metric}@{k}" for k in cutoffs for metric in TIMED_METRICS]
    result = split.evaluate(TopK(*recs), metrics)
    return {metric: result[metric] for metric in metrics}
