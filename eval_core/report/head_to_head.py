"""One model against another: the gap on each metric, and the segments and items behind it."""

from collections import defaultdict
from itertools import combinations

import polars as pl

from eval_core.metrics.segments import ALL
from eval_core.report.published_rows import ReportedRun
from eval_core.report.sections import LARGEST_SEGMENTS
from eval_core.results import Row
from eval_core.results.bounds import cut_intervals
from eval_core.results.differences import Pair, describe_overlap, list_overlaps
from eval_core.results.gaps import both_ways
from eval_core.results.view import IS_UNSAMPLED, Results, from_both_sides
from eval_core.stats.exposure import REWARD

# The scripts take these by position.
_GAP = ("difference", "ci_low", "ci_high", "winner")
_ITEM = ("item_id", "title", "relevant", "hits", "versus_hits", "difference")

GapsByPair = dict[tuple[str, str], dict[str, Row]]  # and then by metric or by segment


def pairs(run: ReportedRun) -> list[Row]:
    """Return every pair of models without `random`, ordered by name. A gap is the first less the second."""
    results = run.results
    by_metric = _by_metric(results)
    by_segment = _by_segment(run)
    items = run.pair_items.select("model", "versus", *_ITEM).rows_by_key(["model", "versus"], named=True)
    overlaps = list_overlaps(results)
    described: list[Row] = []
    for names in combinations(sorted(results.standings.keys() - {"random"}), 2):
        if results.metric not in by_metric[names]:
            continue
        model, versus = names
        whole = {
            **by_metric[names][results.metric],
            "value": results.standings[model]["value"],
            "versus_value": results.standings[versus]["value"],
        }
        pair = Pair(model, versus, results.metric, by_segment[names] | {ALL: whole})
        gap = pair.describe_gap()
        winner = by_metric[names].get(REWARD, {}).get("winner")
        if winner and results.reward_counts:
            gap = f"{winner} clearly earns more reward, and the reward decides. In the log, {gap}"
        overlap = overlaps.get(frozenset(names))
        pair_items = items.get(names, [])
        described.append(
            {
                "models": names,
                "gap": gap,
                "overlap": describe_overlap(overlap) if overlap else None,
                "reasons": pair.describe_reasons(pair_items, results.counts),
                "metrics": {metric: list(row.values()) for metric, row in by_metric[names].items()},
                "segments": {segment: list(row.values()) for segment, row in by_segment[names].items()},
                "items": [list(row.values()) for row in pair_items],
            }
        )
    return described


def _by_metric(results: Results) -> GapsByPair:
    """Return the gaps on each metric. The gap in reward, if there is one, comes first."""
    gaps = _gaps_by(results.comparisons, "metric")
    for gap in both_ways(results.reward_gaps):
        reward = dict(zip(_GAP, (gap.difference, gap.low, gap.high, gap.winner), strict=True))
        gaps[gap.model, gap.versus] = {REWARD: reward, **gaps[gap.model, gap.versus]}
    return gaps


def _by_segment(run: ReportedRun) -> GapsByPair:
    largest = run.segments.filter(pl.col("place") <= LARGEST_SEGMENTS)["segment"].unique()
    comparisons = run.results.tables.table("segment_comparisons")
    return _gaps_by(comparisons.filter(pl.col("segment").is_in(largest.implode())), "segment")


def _gaps_by(comparisons: pl.DataFrame, key: str) -> GapsByPair:
    rows = from_both_sides(comparisons.filter(IS_UNSAMPLED).drop_nulls("difference"))
    in_name_order = rows.filter(pl.col("model") < pl.col("versus"))
    gaps: GapsByPair = defaultdict(dict)
    for model, versus, name, *gap in cut_intervals(in_name_order)["model", "versus", key, *_GAP].rows():
        gaps[model, versus][name] = dict(zip(_GAP, gap, strict=True))
    return gaps
