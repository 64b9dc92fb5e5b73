"""What the split reads beside the log: the catalogue and the items' attributes."""

import datetime as dt
from contextlib import AbstractContextManager, ExitStack
from typing import TypeVar

import polars as pl

from eval_core.configuration import Configuration
from eval_core.engine.truth import Named
from eval_core.readers.options import FileOptions
from eval_core.readers.sources.files import fingerprint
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
