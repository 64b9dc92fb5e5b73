"""What the split reads beside the log: the catalogue, eligibility and the items' attributes."""

import datetime as dt
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import TypeVar

import polars as pl

from eval_core.common.dates import microseconds
from eval_core.common.digests import digest
from eval_core.configuration import Configuration
from eval_core.configuration.toml_tables import Items
from eval_core.engine.truth import Named
from eval_core.events.calendar import Window
from eval_core.pipeline.project import Project
from eval_core.readers.eligibility import EligibilityTable, read_eligibility
from eval_core.readers.file_options import FileOptions
from eval_core.readers.sources.paths import fingerprint
from eval_core.readers.tables.checked import whole_table
from eval_core.readers.tables.items import item_rows
from eval_core.readers.tables.table import Kind, Table, concatenated, open_table

Options = TypeVar("Options", bound=FileOptions)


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


def read_catalogue(configuration: Configuration, date: dt.date) -> Named | None:
    catalogue = configuration.evaluation.catalogue
    if not catalogue:
        return None
    with open_dated(configuration, catalogue.path, "catalogue", catalogue, date) as table:
        rows = whole_table(table, "item").cast(pl.String).unique().sort("item")
        return Named(table.name, rows, table.counts)


def read_allowed(configuration: Configuration, window: Window) -> EligibilityTable | None:
    """Return the rows of [eligibility] that bear on the window, with the users' attributes that they match."""
    settings = configuration.eligibility
    if not settings:
        return None
    segments = configuration.segments
    with ExitStack() as stack:
        table = stack.enter_context(
            open_dated(configuration, settings.path, "eligibility", settings, window.date)
        )
        users = None
        if settings.match and segments.attributes:
            opened = open_dated(configuration, segments.attributes, "attributes", segments, window.date)
            users = stack.enter_context(opened)
        span = microseconds(window.start), microseconds(window.end)
        return read_eligibility(table, settings.match, users, span, settings.where)


def eligibility_content(configuration: Configuration, date: dt.date) -> list[object]:
    """Return hashes of what the files behind [eligibility] hold, and how the users' attributes are read."""
    settings = configuration.eligibility
    if not settings:
        return []
    content: list[object] = [dated_content(configuration, settings.path, settings, date)]
    if settings.match:
        segments = configuration.segments
        content.append(dated_content(configuration, segments.attributes, segments, date))
        content.append(segments.model_dump(include=set(FileOptions.model_fields), exclude_defaults=True))
    return content


def read_items(project: Project, date: dt.date) -> Named | None:
    """Return a row per item, with its title and attributes. Without a path of their own, they are in the log."""
    configuration = project.configuration
    items = configuration.items
    if not items:
        return None
    paths, options = _item_files(project, items)
    if not _are_in_log(items, configuration):
        return _read_item_files(configuration, paths, options, date)
    # The log is slow to read, so dates that read it alike share the rows.
    reading = digest([dated(path, date) for path in paths], dated_options(options, date).model_dump())
    if reading not in project.logged_items:
        project.logged_items.clear()
        project.logged_items[reading] = _read_item_files(configuration, paths, options, date)
    return project.logged_items[reading]


def items_content(project: Project, date: dt.date) -> str | None:
    """Return a hash of [items], and of its file unless that is the log."""
    configuration = project.configuration
    items = configuration.items
    if not items:
        return None
    content = (
        None if _are_in_log(items, configuration) else dated_content(configuration, items.path, items, date)
    )
    return digest(items.model_dump(exclude_defaults=True), content)


def logged_items_content(project: Project, date: dt.date) -> str | None:
    """Return a hash of the log's files, if the items are read from them."""
    configuration = project.configuration
    if not configuration.items or not _are_in_log(configuration.items, configuration):
        return None
    paths, options = _item_files(project, configuration.items)
    for path in set(paths) - project.log_contents.keys():
        project.log_contents[path] = dated_content(configuration, path, options, date)
    return digest([project.log_contents[path] for path in paths])


def _are_in_log(items: Items, configuration: Configuration) -> bool:
    return items.path is None or items.path in configuration.log.paths


def _item_files(project: Project, items: Items) -> tuple[Sequence[str], Items]:
    """Return the paths of the items, and how to read them. The log's are read as the log is."""
    log = project.configuration.log
    paths = log.paths if items.path is None else [items.path]
    if not _are_in_log(items, project.configuration):
        return paths, items
    not_inherited = {"columns", "where", *items.model_dump(exclude_defaults=True)}
    reading = {key: getattr(log, key) for key in FileOptions.model_fields if key not in not_inherited}
    item_column = log.columns.get("item", project.log.columns["item"])
    return paths, items.model_copy(update=reading | {"columns": {"item": item_column} | items.columns})


def _read_item_files(
    configuration: Configuration, paths: Sequence[str], items: Items, date: dt.date
) -> Named:
    is_log = _are_in_log(items, configuration)
    attributes = (items.attributes or items.segments) if is_log else items.attributes
    with ExitStack() as stack:
        tables = [
            stack.enter_context(open_dated(configuration, path, "items", items, date)) for path in paths
        ]
        table = concatenated(tables)
        rows = item_rows(table, attributes, is_log=is_log).cast({"item": pl.String})
        return Named(table.name, rows, {} if is_log else table.counts)  # Loading has counted the log's.
