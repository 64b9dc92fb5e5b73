"""Paired differences between models."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats
from eval_core.metrics.grader import Values
from eval_core.metrics.names import Metric
from eval_core.ranking.candidates import FULL
from eval_core.stats.intervals import CONFIDENCE, Moments, merge

_KEYS = ["model", "versus", "candidates", "metric"]
# A smaller difference is rounding, and puts two models in no order.
_EQUAL = 1e-12


def holm(p_values: Floats) -> Floats:
    """Holm's adjustment of p-values for being tested together.

    >>> holm(np.array([0.01, 0.04, 0.03])).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def tally_differences(
    values: Mapping[str, Mapping[str, Values]], lists: Collection[str], metrics: Sequence[Metric]
) -> list[pl.DataFrame]:
    """One batch's differences for each pair of models. `values` is by model and then by candidates.

    A list's sampled value depends on its length, so for `lists` only the least and the most that the
    model itself could get are compared.
    """

    def span(model: str, candidates: str) -> tuple[Floats, Floats]:
        own = values[model][candidates]
        return (own.worst, own.best) if model in lists and candidates != FULL else (own.value, own.value)

    tallies = []
    for model, versus in combinations(values, 2):
        for candidates in (name for name in values[model] if name in values[versus]):
            (least, most), (their_least, their_most) = span(model, candidates), span(versus, candidates)
            sides = {"value": Moments.of(values[model][candidates].value - values[versus][candidates].value)}
            exact = least is most and their_least is their_most
            sides["least"] = sides["value"] if exact else Moments.of(least - their_most)
            sides["most"] = sides["value"] if exact else Moments.of(most - their_least)
            for side, moments in sides.items():
                labels = {"model": model, "versus": versus, "candidates": candidates, "side": side}
                tallies.append(pl.DataFrame(labels | {"metric": list(map(str, metrics))} | moments.columns()))
    return [pl.concat(tallies)] if tallies else []


def compare_models(tallies: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """A row per pair of models, candidates and metric. A positive difference favours `model`."""
    parts = list(tallies)
    if not parts:
        labels = pl.DataFrame(schema=dict.fromkeys([*_KEYS, "side"], pl.String))
        parts = [labels.with_columns(users=pl.lit(0, pl.Int64), mean=0.0, squares=0.0)]
    merged = merge(parts, [*_KEYS, "side"])
    value, least, most = (merged.filter(side=side) for side in ("value", "least", "most"))
    lower, upper = Moments.from_frame(least), Moments.from_frame(most)
    negated_upper = Moments(upper.users, -upper.mean, upper.squares)
    p_value = np.minimum(2 * np.minimum(lower.chance_of_no_gain(), negated_upper.chance_of_no_gain()), 1)
    order = (lower.mean > _EQUAL).astype(int) - (upper.mean < -_EQUAL)
    rows = value.select(
        *_KEYS,
        difference="mean",
        ci_low=pl.Series(lower.interval()[0], nan_to_null=True),
        ci_high=pl.Series(upper.interval()[1], nan_to_null=True),
        worst=lower.mean,
        best=upper.mean,
        p_value=np.where(order == 0, 1.0, p_value),
        users="users",
        order=order,
    )
    adjusted = np.ones(len(rows))
    for family in rows.with_row_index().partition_by("candidates", "metric"):
        adjusted[family["index"].to_numpy()] = holm(family["p_value"].to_numpy())
    return _with_reversals(rows.with_columns(p_value=adjusted))


def _with_reversals(rows: pl.DataFrame) -> pl.DataFrame:
    order, pair = pl.col("order"), ["model", "versus", "metric"]
    full_order = rows.filter(candidates=FULL).select(*pair, full_order="order")
    leader = pl.when(order > 0).then("model").otherwise("versus")
    return (
        rows.join(full_order, pair, "left", maintain_order="left")
        .with_columns(
            winner=pl.when(pl.col("p_value") < 1 - CONFIDENCE).then(leader),
            reversed=(order * pl.col("full_order") < 0).fill_null(False),
        )
        .drop("order", "full_order")
    )
