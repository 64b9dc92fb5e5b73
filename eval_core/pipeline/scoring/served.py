"""The impressions of one window: what was served, for the reward estimate or as the requests themselves."""

import datetime as dt
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import polars as pl

from eval_core.configuration import Configuration
from eval_core.configuration.toml_tables import Impressions as ImpressionSettings
from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.side_inputs import open_dated
from eval_core.readers.impressions import check_impressions, refuse_merged_requests
from eval_core.readers.shuffled import curve_for
from eval_core.stats.measured_curve import POOLED_DAYS, ChosenCurve
from eval_core.stats.reweighting import PositionCurve
from eval_core.warehouse.forgotten import Forgotten

# A day on which this many minutes should have impressions has none by chance only once in 20,000 times.
_LEAST_DUE = 10


class Impressions(NamedTuple):
    name: str
    rows: pl.LazyFrame
    counts: Mapping[str, int]  # of what was dropped when they were read
    curve: ChosenCurve | None  # if one was needed


def position_curve_of(configuration: Configuration) -> PositionCurve | None:
    """Return the curve of the reward estimate, if there is to be one."""
    settings = configuration.impressions
    if not settings or not configuration.task.estimates_reward:
        return None
    return PositionCurve(settings.k, settings.position_curve)


def uses_impressions(configuration: Configuration) -> bool:
    return configuration.task.graded_from == "impression" or position_curve_of(configuration) is not None


def stage_impressions(
    project: Project, window: Window, file: Path, only_user: str | None, needs_curve: bool
) -> Impressions:
    """Copy the window's impressions to a file, and choose their position curve."""
    configuration = project.configuration
    settings = configuration.impressions
    assert settings
    are_requests = configuration.task.graded_from == "impression"
    assumed = PositionCurve(settings.k, settings.position_curve)
    with open_dated(configuration, settings.path, "impressions", settings, window.date) as table:
        check_impressions(table, assumed)
        rows = recent = Forgotten.read(configuration.warehouse_folder).without_users(table.rows, "user")
        if "time" in table.roles:
            days = max(POOLED_DAYS, project.calendar.window_days)
            since = project.calendar.start(window.last_day, 1 - days)
            recent = rows.filter(pl.col("time").is_between(since, window.read_until, closed="left"))
            rows = rows.filter(pl.col("time").is_between(window.start, window.read_until, closed="left"))
        elif are_requests:
            _refuse_undated(table.name, settings)
        rows = rows.drop("shuffled", strict=False).cast({"user": pl.String, "item": pl.String})
        if only_user is not None:
            rows = rows.filter(user=only_user)
        rows.sink_parquet(file, compression="lz4")
        rows = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        curve = curve_for(assumed, rows, recent) if needs_curve else None
        staged = Impressions(table.name, rows, table.counts, curve)
    refuse_merged_requests(staged.name, staged.rows)
    if are_requests and only_user is None and not window.incomplete_because:
        _refuse_missing_days(staged, project, window)
    return staged


def _refuse_undated(name: str, settings: ImpressionSettings) -> None:
    if not any("{date}" in (text or "") for text in (settings.path, settings.where, settings.query)):
        raise InputError(
            f"{name} has no time column, so its requests cannot be placed in a window. "
            "Name its time column, or put {date} in its path."
        )


def _refuse_missing_days(shown: Impressions, project: Project, window: Window) -> None:
    """Raise if the impressions lack a day on which, going by the log, many requests were served."""
    if "time" not in shown.rows.collect_schema():
        return
    days = [window.date + dt.timedelta(days=day) for day in range(project.calendar.window_days + 1)]
    bounds = [min(project.calendar.start(day), window.read_until) for day in days]
    minutes = shown.rows.select(pl.col("time").dt.truncate("1m").unique()).collect(engine="streaming")["time"]
    for day, (start, end) in zip(days, pairwise(bounds), strict=False):
        due = len(minutes) * project.timeline.events(start, end) / window.events
        if due >= _LEAST_DUE and not minutes.is_between(start, end, closed="left").any():
            raise InputError(
                f"{shown.name} has no row on {day}, though the log has events, so the window {window} is "
                "incomplete. Add the missing impressions, or choose another date."
            )
