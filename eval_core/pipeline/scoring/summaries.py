"""The summary tables of a run."""

import datetime as dt
from collections.abc import Mapping

import polars as pl

from eval_core.engine.quality import quality_rows
from eval_core.engine.scoring import Tables
from eval_core.engine.scoring.sampled_lists import lists_by_model, overlap_rows
from eval_core.pipeline.scoring.workspace import Workspace
from eval_core.warehouse.runs import Run

Counts = Mapping[str | None, Mapping[str, int]]  # by model; None is the run as a whole


def summary_tables(
    tables: Tables, counts: Counts, workspace: Workspace, previous: Run | None
) -> dict[str, pl.DataFrame]:
    """Return them by name. `counts` are those from before scoring, and `previous` is an earlier date's run."""
    plan, merged = (
        tables.plan,
        {
            name: {**counts.get(name, {}), **tables.counts.get(name, {})}
            for name in {**tables.counts, **counts}
        },
    )
    summaries = {
        "metrics": tables.metrics,
        "comparisons": tables.comparisons,
        "segment_comparisons": tables.segment_comparisons,
        "data_quality": quality_rows(merged),
    }
    if plan.diagnoses:
        summaries |= {"ndcg_by_k": tables.ndcg_by_k, "item_metrics": tables.item_metrics}
    if tables.tops is not None:
        tables.tops.write_parquet(workspace.per_user_file("tops", "sample"))
        both = [
            tables.list_overlaps.with_columns(previous_date=pl.lit(None, pl.Date)),
            *_since(previous, tables.tops),
        ]
        summaries["list_overlaps"] = pl.concat(both).with_columns(k=plan.top_k)
    if tables.hits is not None:
        tables.hits.write_parquet(workspace.per_user_file("hits", "sample"))
    if tables.leaks is not None:
        summaries["leaks"] = tables.leaks
    if tables.rewards and plan.position_curve:
        summaries["exposure"] = tables.rewards.table().with_columns(k=plan.position_curve.k)
    return summaries


def _since(previous: Run | None, tops: pl.DataFrame) -> list[pl.DataFrame]:
    """Return how much of each model's lists stayed. Only a user is the same request on two dates."""
    if not previous or "request_id" in tops.columns or not previous.per_user_files("tops"):
        return []
    before, now = lists_by_model(previous.scan("tops").collect()), lists_by_model(tops)
    date: dt.date = previous.date
    return [
        overlap_rows(
            {(name, name): (now[name], before[name]) for name in now if name in before}
        ).with_columns(previous_date=date)
    ]
