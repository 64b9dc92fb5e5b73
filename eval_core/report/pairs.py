"""One model against another: the gap on each metric, and the segments and items behind it."""

from collections import defaultdict
from itertools import combinations
from typing import Any

import polars as pl

from eval_core.engine.diff import describe_gap
from eval_core.gate.answer import REWARD, UNSAMPLED, reward_gaps
from eval_core.metrics.segments import ALL
from eval_core.report.findings import Row
from eval_core.report.reading import Day
from eval_core.report.tables import LARGEST_SEGMENTS

_GAP = ("difference", "ci_low", "ci_high", "winner")
_ITEM = ("item_id", "title", "relevant", "hits", "versus_hits", "difference")


def pairs(day: Day) -> list[Row]:
    """Return each two models but `random`, in the order of their names. A gap is the first less the second."""
    largest = day.segments.filter(pl.col("place") <= LARGEST_SEGMENTS)["segment"].unique()
    by_metric = _gaps(pl.concat([_rewards(day), day.comparisons], how="diagonal_relaxed"), "metric")
    by_segment = _gaps(day.segment_comparisons.filter(pl.col("segment").is_in(largest.implode())), "segment")
    items = day.pair_items.select("model", "versus", *_ITEM).rows_by_key(["model", "versus"], named=True)
    overlaps = {frozenset((row["model"], row["versus"])): row for row in day.list_overlaps.rows(named=True)}
    found: list[Row] = []
    for pair in combinations(sorted(day.standings.keys() - {"random"}), 2):
        if not (whole := by_metric[pair].get(day.metric)):
            continue
        model, versus = pair
        values = {"value": day.standings[model]["value"], "versus_value": day.standings[versus]["value"]}
        segments, own = by_segment[pair] | {ALL: whole | values}, items.get(pair, [])
        overlap = overlaps.get(frozenset(pair))
        gap, *reasons = describe_gap(model, versus, day.metric, segments, own, overlap, day.counts)
        if winner := by_metric[pair].get(REWARD, {}).get("winner"):
            gap = f"{winner} clearly earns more reward, and that decides. In the log, {gap}"
        found.append(
            {
                "models": pair,
                "gap": gap,
                "overlap": reasons.pop() if overlap else None,
                "reasons": reasons,
                "metrics": {name: list(row.values()) for name, row in by_metric[pair].items()},
                "segments": {name: list(row.values()) for name, row in by_segment[pair].items()},
                "items": [list(row.values()) for row in own],
            }
        )
    return found


def _rewards(day: Day) -> pl.DataFrame:
    """Return the gaps in reward as rows of `comparisons`."""
    gaps = [
        (gap.model, gap.versus, gap.value - gap.versus_value, gap.low, gap.high, gap.winner)
        for gap in reward_gaps(day.exposure)
    ]
    return pl.DataFrame(gaps, ["model", "versus", *_GAP], orient="row").with_columns(
        metric=pl.lit(REWARD), candidates=pl.lit(UNSAMPLED[0])
    )


def _gaps(comparisons: pl.DataFrame, key: str) -> dict[tuple[str, str], dict[str, dict[str, Any]]]:
    rows = comparisons.filter(pl.col("candidates").is_in(UNSAMPLED)).drop_nulls("difference")
    gaps: dict[tuple[str, str], dict[str, dict[str, Any]]] = defaultdict(dict)
    for model, versus, name, difference, low, high, winner in rows.select(
        "model", "versus", key, *_GAP
    ).rows():
        if model > versus:
            model, versus, difference, low, high = versus, model, -difference, high and -high, low and -low
        gaps[model, versus][name] = dict(zip(_GAP, (difference, low, high, winner), strict=True))
    return gaps
