"""The summary tables of a run."""

from collections.abc import Callable, Mapping

import polars as pl

from eval_core.common.parallel import in_parallel
from eval_core.engine.driver import Scores
from eval_core.engine.quality import quality_rows
from eval_core.engine.scoring import Tables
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
    makers: dict[str, Callable[[], pl.DataFrame | None]] = {
        "list_overlaps": lambda: _list_overlaps(tables, workspace, previous),
        "metrics": lambda: tables.metrics,
        "comparisons": lambda: tables.comparisons,
        "segment_comparisons": lambda: tables.segment_comparisons,
        "data_quality": lambda: quality_rows(all_counts, scores.scoring.split.task),
        "leaks": lambda: _leaks(tables, workspace),
        "exposure": lambda: tables.exposure,
    }
    if tables.plan.diagnoses:
        makers["ndcg_by_k"] = lambda: tables.ndcg_by_k
        makers["item_metrics"] = lambda: tables.item_metrics
    made = dict(zip(makers, in_parallel(lambda make: make(), makers.values()), strict=True))
    return {name: rows for name, rows in made.items() if rows is not None}


def _leaks(tables: Tables, workspace: Workspace) -> pl.DataFrame | None:
    """Return `leaks`, and keep the hits that it rests on."""
    if tables.hits is not None:
        tables.hits.write_parquet(workspace.per_user_file("hits", "sample"), compression="lz4")
    return tables.leaks


def _list_overlaps(tables: Tables, workspace: Workspace, previous: Run | None) -> pl.DataFrame | None:
    """Return `list_overlaps`, and keep the sampled lists for the next date."""
    if tables.tops is None or not tables.sampled_lists:
        return None
    tables.tops.write_parquet(workspace.per_user_file("tops", "sample"), compression="lz4")
    overlaps = tables.list_overlaps.with_columns(previous_date=pl.lit(None, pl.Date))
    # Only a user is the same request on two dates.
    if previous and "request_id" not in tables.tops.columns and previous.per_user_files("tops"):
        since = tables.sampled_lists.since(previous.scan("tops").collect())
        overlaps = pl.concat([overlaps, since.with_columns(previous_date=previous.date)])
    return overlaps.with_columns(k=tables.plan.top_k)
