"""The events before a cutoff, as training data."""

import datetime as dt
from pathlib import Path

import polars as pl

from eval_core.common.sqlfiles import literal, statement
from eval_core.errors import InputError
from eval_core.pipeline.project import Project


def write_history(project: Project, cutoff: dt.datetime, file: Path, file_format: str = "parquet") -> int:
    """Write every event before the cutoff, and return how many there are."""
    further = "".join(f", {role}" for role in ("event", "value", "session") if role in project.log.columns)
    copy = statement("export/history", further_columns=further, file=literal(file), format=file_format)
    [(rows,)] = project.store.connection.execute(copy, {"cutoff": cutoff}).fetchall()
    if not rows:
        date = project.calendar.date_of(cutoff)
        raise InputError(
            f"There is no history before {date}: the log starts on {project.timeline.first_day}."
        )
    return int(rows)


def scan_history(file: Path) -> pl.LazyFrame:
    return pl.scan_parquet(file, glob=False, hive_partitioning=False)
