"""ranx at its fastest: `evaluate` also takes sorted arrays, which skips Qrels and Run and their checks.

This holds only where every user has a list and a truth, and all lists have one length.
"""

from typing import Any

import numba
import numpy as np
import polars as pl
from ranx import evaluate

from benchmarks.peers import TIMED_METRICS

FRAMES = "polars"


def means(recs: Any, truth: Any, cutoffs: list[int]) -> dict[str, float]:
    recs, truth = _numbered(pl.DataFrame(recs)), _numbered(pl.DataFrame(truth))
    order, descending = ("score", True) if "score" in recs else ("rank", False)
    lists = recs.group_by("user_id").agg(pl.col("item_id").sort_by(order, descending=descending))
    items = lists.sort("user_id")["item_id"].explode().to_numpy().reshape(len(lists), -1)
    run = np.zeros((*items.shape, 2))  # the metrics read the order alone, not the scores
    run[:, :, 0] = items

    truth = truth.sort("user_id", "grade", descending=[False, True])
    pairs = truth.select("item_id", "grade").cast(pl.Float64).to_numpy(order="c", writable=True)
    qrels = _split(pairs, truth["user_id"].rle().struct.field("len").to_numpy())
    return evaluate(qrels, run, [f"{metric}@{k}" for k in cutoffs for metric in TIMED_METRICS])


def _numbered(rows: pl.DataFrame) -> pl.DataFrame:
    """ranx holds ids as floats, which have room for 52 bits of a hash."""
    return rows.with_columns(pl.col(pl.String).hash() // 4096)


@numba.njit
def _split(pairs: np.ndarray, counts: np.ndarray) -> numba.typed.List:
    parts = numba.typed.List()
    start = 0
    for count in counts:
        parts.append(pairs[start : start + count])
        start += count
    return parts
