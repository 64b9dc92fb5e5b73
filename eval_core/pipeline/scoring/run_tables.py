"""The summary tables of a run."""

from collections.abc import Mapping

import polars as pl

from eval_core.engine.driver import Scores
from eval_core.engine.quality import quality_rows
from eval_core.engine.scoring.collectors.tops import overlaps_since
from eval_core.pipeline.scoring.workspace import Workspace
from eval_core.warehouse.runs import Run

Counts = Mapping[str | None, Mapping[str, int]]  # by model; None is the run as a whole


def summary_tables(
    scores: Scores, counts: Counts, workspace: Workspace, previous: Run | None
) -> dict[str, pl.DataFrame]:
    """Return them by name. `counts` are those from before scoring, and `previous` is an earlier date's run."""
    tables = scores.tables
    all_counts = {
        model: {**counts.get(model, {}), **tables.counts.get(model, {})}
        for model in {**tables.counts, **counts}
    }
    summaries = {
        "metrics": tables.metrics,
        "comparisons": tables.comparisons,
        "segment_comparisons": tables.segment_comparisons,
        "data_quality": quality_rows(all_counts, scores.scoring.split.task),
        "leaks": tables.leaks,
        "exposure": tables.exposure,
    }
    if tables.plan.diagnoses:
        summaries["ndcg_by_k"] = tables.ndcg_by_k
        summaries["item_metrics"] = tables.item_metrics
    if tables.tops is not None:
        tables.tops.write_parquet(workspace.per_user_file("tops", "sample"))
        overlaps = tables.list_overlaps.with_columns(previous_date=pl.lit(None, pl.Date))
        # Only a user is the same request on two dates.
        if previous and "request_id" not in tables.tops.columns and previous.per_user_files("tops"):
            since = overlaps_since(previous.scan("tops").collect(), tables.tops)
            overlaps = pl.concat([overlaps, since.with_columns(previous_date=previous.date)])
        summaries["list_overlaps"] = overlaps.with_columns(k=tables.plan.top_k)
    if tables.hits is not None:
        tables.hits.write_parquet(workspace.per_user_file("hits", "sample"))
    return {name: rows for name, rows in summaries.items() if rows is not None}
