"""What the split needs beside the log, as tables on the store's connection."""

import datetime as dt
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeVar

import polars as pl

from eval_core.common.sqlfiles import parquet_files
from eval_core.configuration import Configuration
from eval_core.events.calendar import Window
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.workspace import Workspace
from eval_core.readers.impressions import check_impressions
from eval_core.readers.options import FileOptions
from eval_core.readers.tables.checked import whole_table
from eval_core.readers.tables.table import Kind, Table, open_table
from eval_core.stats.reweighting import PositionCurve

Options = TypeVar("Options", bound=FileOptions)


@dataclass(frozen=True)
class Listed:
    catalogue_name: str | None
    impressions_name: str | None


def dated(text: str, date: dt.date) -> str:
    return text.replace("{date}", date.isoformat())


def dated_options(options: Options, date: dt.date) -> Options:
    texts = {"where": options.where, "query": options.query}
    return options.model_copy(update={key: dated(text, date) for key, text in texts.items() if text})


def open_dated(
    configuration: Configuration, path: str, kind: Kind, options: FileOptions, date: dt.date
) -> AbstractContextManager[Table]:
    source = configuration.locate(dated(path, date))
    return open_table(source, kind, dated_options(options, date), timezone=configuration.timezone)


def attention_of(configuration: Configuration) -> PositionCurve | None:
    impressions = configuration.impressions
    return PositionCurve(impressions.k, impressions.position_curve) if impressions else None


def stage(project: Project, window: Window, workspace: Workspace) -> Listed:
    """Create `event_kinds`, `catalogue_file` and `shown`. The last two are empty unless configured."""
    configuration = project.configuration

    def create(name: str, rows: pl.LazyFrame) -> None:
        rows.sink_parquet(file := workspace.folder / f"{name}.parquet", compression="lz4")
        project.store.connection.execute(
            f"create or replace temp table {name} as from {parquet_files([file])}"
        )

    create("event_kinds", project.event_kinds.lazy())
    catalogue_name = impressions_name = None
    items = pl.LazyFrame(schema={"item_id": pl.String})
    if catalogue := configuration.evaluation.catalogue:
        with open_dated(configuration, catalogue.path, "catalogue", catalogue, window.date) as table:
            catalogue_name = table.name
            items = whole_table(table, "item").lazy().select(item_id=pl.col("item").cast(pl.String)).unique()
    create("catalogue_file", items)

    if (impressions := configuration.impressions) and (attention := attention_of(configuration)):
        with open_dated(configuration, impressions.path, "impressions", impressions, window.date) as table:
            check_impressions(table, attention)
            impressions_name = table.name
            create("shown", _in_window(table.rows, window))
    else:
        create(
            "shown", pl.LazyFrame(schema={"user_id": pl.String, "item_id": pl.String, "reward": pl.Float64})
        )
    return Listed(catalogue_name, impressions_name)


def _in_window(impressions: pl.LazyFrame, window: Window) -> pl.LazyFrame:
    if "time" in impressions.collect_schema():
        impressions = impressions.filter(
            pl.col("time").is_between(window.start, window.read_until, closed="left")
        )
    return impressions.cast({"user": pl.String, "item": pl.String}).rename(
        {"user": "user_id", "item": "item_id"}
    )
