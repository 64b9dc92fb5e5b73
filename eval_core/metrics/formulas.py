"""Every metric, as polars expressions: what its placements earn, summed per request, over a divisor.

D(p) is 1 / log2(p + 1), R the request's number of relevant items, and only positions p ≤ k count.

| cg, dcg   | Σ gain; Σ gain · D(p)                                                    |
| idcg      | the DCG of all relevant items, best first                                |
| ndcg      | DCG / IDCG; with `ideal=k`, over k slots that each hold the best gain    |
| precision | hits / k, however short the list                                         |
| recall    | hits / R; with `over=min`, over min(k, R)                                |
| map       | Σ precision at each hit / R; with `over=min`, over min(k, R)             |
| mrr       | 1 / the first hit's position                                             |
| hit_rate  | whether there is a hit                                                   |
"""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from eval_core.errors import InputError
from eval_core.metrics.credit import Credit
from eval_core.metrics.names import Metric
from eval_core.metrics.running_sums import DISCOUNTS

_CREDIT_KINDS = {
    "cg": "hit",
    "precision": "hit",
    "recall": "hit",
    "map": "precision",
    "mrr": "first_reciprocal",
    "hit_rate": "first",
}


def credit_of(metric: Metric) -> Credit:
    return Credit(_CREDIT_KINDS.get(metric.kind, metric.discount), metric.k)


def gain(metric: Metric, grade: pl.Expr) -> pl.Expr:
    if metric.gain == "exp":
        # For a tiny grade 2^grade rounds to 1, which would leave nothing to divide by.
        return pl.when(grade < 1e-8).then(grade * math.log(2)).otherwise(2.0**grade - 1)
    return grade.sign() if metric.gain == "binary" else grade


def earned(metric: Metric) -> pl.Expr:
    """What a placement adds to its request's sum, from its `grade` and its credit."""
    credit = pl.col(str(credit_of(metric)))
    return gain(metric, pl.col("grade")) * credit if metric.kind.endswith("cg") else credit


def ideal_of(metric: Metric) -> Metric | None:
    """The metric whose value on the ideal list this one needs."""
    needs_ideal = metric.kind in ("ndcg", "idcg") and metric.ideal != "k"
    return replace(metric, kind="dcg") if needs_ideal else None


def value(metric: Metric, total: pl.Expr) -> pl.Expr:
    """A request's value, from their sum, their `relevant` count, their `best_grade` and their ideal sums."""
    if ideal := ideal_of(metric):
        ideal_total = pl.col(f"ideal {ideal}")
        return ideal_total if metric.kind == "idcg" else total / ideal_total
    if metric.kind == "ndcg":
        slots = DISCOUNTS[metric.discount].between(0, np.array([metric.k])).item()
        return total / (gain(metric, pl.col("best_grade")) * float(slots))
    if metric.kind == "precision":
        return total / metric.k
    if metric.kind in ("recall", "map"):
        relevant = pl.col("relevant")
        return total / (
            relevant.clip(upper_bound=metric.k) if metric.over == "min" and metric.k else relevant
        )
    return total


def check_gain(metric: Metric, best_grade: float) -> None:
    # Sums need some headroom below 2^1024, and the interval of a plain sum squares it.
    limit = 1000 if metric.is_share else 480
    if metric.gain == "exp" and best_grade > limit:
        raise InputError(
            f"{metric} cannot be computed: with a grade of {best_grade:g}, 2^grade overflows. Use the linear "
            "gain, or turn counts into a few small grades (`thresholds` under [relevance])."
        )
