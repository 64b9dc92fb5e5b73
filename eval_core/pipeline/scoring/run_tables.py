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
    """Return them by name, and clear the workspace of all but the run.

    `counts` are those from before scoring, and `previous` is an earlier date's run.
    """
    tables = scores.tables
    tops = tables.tops  # made once, before two threads ask for it
    all_counts = {
        model: {**counts.get(model, {}), **tables.counts.get(model, {})}
        for model in {**tables.counts, **counts}
    }
    # A job returns a summary table if the run has it, or only writes or deletes files.
    # The slow ones come first, and so run side by side.
    makers: dict[str, Callable[[], pl.DataFrame | None]] = {
        "split": workspace.keep_only_the_run,
        "list_overlaps": lambda: _list_overlaps(tables, previous),
        "leaks": lambda: _leaks(tables, workspace),
        "tops": lambda: _keep_sample("tops", tops, workspace),
        "users": lambda: _keep_users(scores, workspace),
        "items": lambda: _keep_items(scores, workspace),
        "metrics": lambda: tables.metrics,
        "comparisons": lambda: tables.comparisons,
        "segment_comparisons": lambda: tables.segment_comparisons,
        "data_quality": lambda: quality_rows(all_counts, scores.scoring.split.task),
        "exposure": lambda: tables.exposure,
        "position_curves": lambda: tables.position_curves,
        "curve_errors": lambda: tables.curve_errors,
        "stages": lambda: tables.stages,
    }
    if tables.plan.diagnoses:
        makers["ndcg_by_k"] = lambda: tables.ndcg_by_k
        makers["item_metrics"] = lambda: tables.item_metrics
    made = dict(zip(makers, in_parallel(lambda make: make(), makers.values()), strict=True))
    return {name: rows for name, rows in made.items() if rows is not None}


def _keep_users(scores: Scores, workspace: Workspace) -> None:
    scores.judged_users.write_parquet(workspace.per_user_file("users", "all"))


def _keep_items(scores: Scores, workspace: Workspace) -> None:
    item_ids = scores.scoring.split.catalogue.items.ids.cast(pl.String).to_frame("item_id")
    item_ids.with_row_index("item").write_parquet(workspace.per_user_file("items", "all"), compression="lz4")


def _keep_sample(table: str, rows: pl.DataFrame | None, workspace: Workspace) -> None:
    if rows is not None:
        rows.write_parquet(workspace.per_user_file(table, "sample"), compression="lz4")


def _leaks(tables: Tables, workspace: Workspace) -> pl.DataFrame | None:
    """Return `leaks`, and keep the hits that it rests on."""
    _keep_sample("hits", tables.hits, workspace)
    return tables.leaks


def _list_overlaps(tables: Tables, previous: Run | None) -> pl.DataFrame | None:
    """Return `list_overlaps`: between models, and with the sampled lists that an earlier date kept."""
    lists = tables.sampled_lists
    if lists is None:
        return None
    overlaps = tables.list_overlaps.with_columns(previous_date=pl.lit(None, pl.Date))
    # Only a user is the same request on two dates.
    if previous and lists.are_by_user and previous.has_per_user("tops"):
        since = lists.since(previous.scan("tops").collect())
        overlaps = pl.concat([overlaps, since.with_columns(previous_date=previous.date)])
    return overlaps.with_columns(k=tables.plan.top_k)
