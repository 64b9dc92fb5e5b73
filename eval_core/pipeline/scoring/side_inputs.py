"""What the split reads beside the log: the catalogue, the items' attributes and the impressions."""

import datetime as dt
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import NamedTuple, TypeVar

import polars as pl

from eval_core.configuration import Configuration
from eval_core.engine.truth import Named
from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.pipeline.project import Project
from eval_core.readers.impressions import check_impressions, refuse_merged_requests
from eval_core.readers.options import FileOptions
from eval_core.readers.sources.files import fingerprint
from eval_core.readers.tables.checked import whole_table
from eval_core.readers.tables.items import item_rows
from eval_core.readers.tables.table import Kind, Table, concatenated, open_table
from eval_core.stats.reweighting import PositionCurve
from eval_core.warehouse.forgotten import Forgotten

# Minutes with impressions. Chance leaves a day on which so many are due empty once in 20,000.
_LEAST_DUE = 10

Options = TypeVar("Options", bound=FileOptions)


class Impressions(NamedTuple):
    name: str
    rows: pl.LazyFrame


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


def dated_content(
    configuration: Configuration, path: str | None, options: FileOptions | None, date: dt.date
) -> str | None:
    """Return a hash of what an input holds on this date, if there is one."""
    if not path or not options:
        return None
    return fingerprint(configuration.locate(dated(path, date)), dated_options(options, date).query)


def position_curve_of(configuration: Configuration) -> PositionCurve | None:
    impressions = configuration.impressions
    return PositionCurve(impressions.k, impressions.position_curve) if impressions else None


def read_catalogue(configuration: Configuration, date: dt.date) -> Named | None:
    if not (catalogue := configuration.evaluation.catalogue):
        return None
    with open_dated(configuration, catalogue.path, "catalogue", catalogue, date) as table:
        return Named(table.name, whole_table(table, "item").cast(pl.String).unique().sort("item"))


def read_items(configuration: Configuration, date: dt.date, log_columns: dict[str, str]) -> Named | None:
    """Return a row per item, with its title and attributes. Without a path of their own, they are in the log."""
    if not (items := configuration.items):
        return None
    paths, attributes, options = [items.path or ""], items.attributes, items
    if is_log := items.path is None or items.path in configuration.log.paths:
        log, own = configuration.log, items.model_dump(exclude_defaults=True)
        reading = {
            key: getattr(log, key)
            for key in FileOptions.model_fields
            if key not in (*own, "columns", "where")
        }
        item = log.columns.get("item", log_columns["item"])
        paths, attributes = log.paths if items.path is None else paths, attributes or items.segments
        options = items.model_copy(update=reading | {"columns": {"item": item} | items.columns})
    with ExitStack() as stack:
        table = concatenated(
            [stack.enter_context(open_dated(configuration, path, "items", options, date)) for path in paths]
        )
        return Named(table.name, item_rows(table, attributes, is_log=is_log).cast({"item": pl.String}))


def stage_impressions(
    configuration: Configuration, window: Window, file: Path, only_user: str | None
) -> Impressions | None:
    """Copy the window's impressions to a file, if the task has a use for them."""
    impressions, curve = configuration.impressions, position_curve_of(configuration)
    if not impressions or not curve or configuration.task.unit not in ("user", "slate"):
        return None
    with open_dated(configuration, impressions.path, "impressions", impressions, window.date) as table:
        check_impressions(table, curve)
        rows = Forgotten.read(configuration.warehouse_folder).without_users(table.rows, "user")
        if "time" in table.roles:
            rows = rows.filter(pl.col("time").is_between(window.start, window.read_until, closed="left"))
        elif (
            configuration.task.unit == "slate"
            and "{date}" not in f"{impressions.path}{impressions.where}{impressions.query}"
        ):
            raise InputError(
                f"{table.name} has no time, so nothing says that its requests came after the cutoff. "
                "Name its time column, or put {date} in its path."
            )
        rows = rows.cast({"user": pl.String, "item": pl.String})
        (rows if only_user is None else rows.filter(user=only_user)).sink_parquet(file, compression="lz4")
        staged = Impressions(table.name, pl.scan_parquet(file, glob=False, hive_partitioning=False))
    refuse_merged_requests(*staged)
    return staged


def refuse_days_without(shown: Impressions, project: Project, window: Window) -> None:
    """Raise if the impressions lack a day on which, going by the log, many requests were served."""
    if "time" not in shown.rows.collect_schema():
        return
    days = [window.date + dt.timedelta(days=day) for day in range(project.calendar.window_days + 1)]
    bounds = [min(project.calendar.start(day), window.read_until) for day in days]
    times = shown.rows.select(pl.col("time").dt.truncate("1m").unique()).collect(engine="streaming")["time"]
    for day, start, end in zip(days, bounds, bounds[1:], strict=False):
        due = len(times) * project.timeline.events(start, end) / window.events
        if due >= _LEAST_DUE and not times.is_between(start, end, closed="left").any():
            raise InputError(
                f"{shown.name} has no row on {day}, though the log has events, so the window {window} is "
                "incomplete. Add the missing impressions, or choose another date."
            )
