"""Paired differences between models."""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats
from eval_core.metrics.names import Metric
from eval_core.metrics.values import Values
from eval_core.ranking.candidates import FULL, is_sampling
from eval_core.stats.intervals import CONFIDENCE, MOMENTS, ROUNDING, Moments
from eval_core.stats.summaries import EVERYONE, Clusters, Tally, UserGroups

_KEYS = ["model", "versus", "candidates", "segment", "metric"]


def holm(p_values: Floats) -> Floats:
    """Return Holm's adjustment of p-values for being tested together.

    >>> holm(np.array([0.01, 0.04, 0.03])).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def tally_differences(
    tally: Tally,
    values: Mapping[str, Values],
    candidates: str,
    metrics: Sequence[str],
    clusters: Clusters,
    lists: Collection[str] = (),
    groups: UserGroups = EVERYONE,
) -> None:
    """Add each pair of models' differences in the first `metrics`.

    A list's sampled value depends on its length, so for `lists` only the least and the most that the
    model itself could get are compared.
    """
    rows = slice(len(metrics))
    for model, versus in combinations(values, 2):
        sides = {"value": (values[model].value, values[versus].value)}
        if is_sampling(candidates) and (model in lists or versus in lists):
            least, most = _range(values[model], is_list=model in lists)
            versus_least, versus_most = _range(values[versus], is_list=versus in lists)
            sides |= {"least": (least, versus_most), "most": (most, versus_least)}
        for side, (of_model, of_versus) in sides.items():
            columns = clusters.tally(of_model[rows] - of_versus[rows], groups)
            tally.add(
                columns, metrics, groups.names, model=model, versus=versus, candidates=candidates, side=side
            )


def _range(values: Values, *, is_list: bool) -> tuple[Floats, Floats]:
    return (values.worst, values.best) if is_list else (values.value, values.value)


def compare_models(
    tally: pl.DataFrame | None, metrics: Sequence[Metric], harms: Collection[str] = ()
) -> pl.DataFrame:
    """Return a row per pair of models, candidates, segment and metric. A difference is `model` less `versus`."""
    if tally is None:
        numbers = dict.fromkeys(MOMENTS, pl.Float64) | dict.fromkeys(("users", "requests"), pl.Int64)
        tally = pl.DataFrame(schema={**dict.fromkeys([*_KEYS, "side"], pl.String), **numbers})
    tally = tally.filter(pl.col("weight") > 0)
    # The sides of a pair were added, and so are still, in the same order.
    is_exact = pl.len().over(_KEYS) == 1
    value, least, most = (
        tally.filter((pl.col("side") == side) | is_exact) for side in ("value", "least", "most")
    )
    lower = Moments.from_frame(least)
    upper = Moments.from_frame(most)
    p_value = np.minimum(2 * np.minimum(lower.chance_of_no_gain(), (-upper).chance_of_no_gain()), 1)
    order = (lower.mean > ROUNDING).astype(int) - (upper.mean < -ROUNDING)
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
    for family in rows.with_row_index().group_by("candidates", "segment", "metric").agg("index")["index"]:
        adjusted[family.to_numpy()] = holm(rows["p_value"].gather(family).to_numpy())
    return _with_winners(rows.with_columns(p_value=adjusted), metrics, harms)


def _with_winners(rows: pl.DataFrame, metrics: Sequence[Metric], harms: Collection[str]) -> pl.DataFrame:
    """Add `winner` and `reversed`. `order` is 1 where `model` is higher, -1 where it is lower, and else 0."""
    order = pl.col("order")
    pair = ["model", "versus", "segment", "metric"]
    full_order = rows.filter(candidates=FULL).select(*pair, full_order="order")
    signs = {
        str(metric): {True: 1, False: -1, None: 0}[metric.rises_with_quality(harms)] for metric in metrics
    }
    lead = order * pl.col("metric").replace_strict(signs, return_dtype=pl.Int64)
    is_clear = pl.col("p_value") < 1 - CONFIDENCE
    return (
        rows.join(full_order, pair, "left", maintain_order="left")
        .with_columns(
            winner=pl.when(is_clear, lead > 0).then("model").when(is_clear, lead < 0).then("versus"),
            reversed=(order * pl.col("full_order") < 0).fill_null(False),
        )
        .drop("order", "full_order")
    )
