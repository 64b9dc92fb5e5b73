"""Intervals cut to what their metric can take, for showing them. The tables keep the whole t interval."""

import math

import polars as pl

from eval_core.results.named_metrics import metric_class


def within_bounds(metric: str, value: float) -> float:
    """Return the nearest value that the metric can take. On few users, a t interval reaches beyond those.

    >>> within_bounds("ndcg@10", 3.4), within_bounds("ndcg@10", -2.7), within_bounds("dcg@10", 3.4)
    (1.0, 0.0, 3.4)
    """
    lowest, highest = _bounds(metric)
    return min(max(value, lowest), highest)


def cut_intervals(rows: pl.DataFrame) -> pl.DataFrame:
    """Return rows of values or of differences, with `ci_low` and `ci_high` cut to what each `metric` allows.

    >>> rows = pl.DataFrame({"metric": ["ndcg@10", "dcg@10"], "ci_low": -3.0, "ci_high": 3.0})
    >>> cut_intervals(rows).rows(), cut_intervals(rows.with_columns(difference=0)).row(0)
    ([('ndcg@10', 0.0, 1.0), ('dcg@10', 0.0, 3.0)], ('ndcg@10', -1.0, 1.0, 0))
    """
    if rows.is_empty():
        return rows
    limits = {metric: _bounds(metric) for metric in rows["metric"].unique()}
    if "difference" in rows.columns:
        limits = {
            metric: (lowest - highest, highest - lowest) for metric, (lowest, highest) in limits.items()
        }

    def limit(end: int) -> pl.Expr:
        by_metric = {metric: float(ends[end]) for metric, ends in limits.items()}
        return pl.col("metric").replace_strict(by_metric, return_dtype=pl.Float64)

    return rows.with_columns(pl.col("ci_low", "ci_high").clip(limit(0), limit(1)))


def _bounds(metric: str) -> tuple[float, float]:
    definition = metric_class(metric)
    return definition.bounds if definition else (-math.inf, math.inf)
