"""A log and its settings, given in Python, as the configuration that a file would give."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import polars as pl

from eval_core.api.configured import SharedLog
from eval_core.configuration import Configuration
from eval_core.configuration.evaluation import Evaluation
from eval_core.configuration.log import LogOptions
from eval_core.configuration.reading import configuration_of
from eval_core.errors import InputError, suggestion
from eval_core.readers.inputs import Input
from eval_core.readers.tables.frames import as_frame

# The key under which a table of the configuration names its file, where that is not `path`.
_FILE_KEYS = {"segments": "attributes"}


def given_log(events: Any, settings: Mapping[str, Any]) -> SharedLog:
    """Load the events into a temporary warehouse. `settings` holds tables of a configuration, or keys of them."""
    if "warehouse" in settings:
        raise InputError(
            "A Backtest of events keeps no warehouse. Leave `warehouse` out, or use `Backtest.from_configuration`."
        )
    scratch = TemporaryDirectory(prefix="nightrank-")
    folder = Path(scratch.name)
    tables = _in_tables(settings)
    tables["log"] = {"path": events if isinstance(events, Input) else Input(events)} | tables.get("log", {})
    as_in_toml = {name: _as_setting(table, name, folder) for name, table in tables.items()}
    configuration = configuration_of(as_in_toml | {"warehouse": str(folder / "warehouse")}, Path("Backtest"))
    log = SharedLog(configuration, scratch)
    with log.kept_open():
        log.project.store.commit()
    return log


def _in_tables(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings with each loose key of `[evaluation]` or `[log]` in its table."""
    table_of = dict.fromkeys(LogOptions.known_keys(), "log")
    table_of |= dict.fromkeys(Evaluation.known_keys(), "evaluation")
    top_level = Configuration.known_keys()
    tables = {key: value for key, value in settings.items() if key in top_level}
    for key in settings.keys() - tables.keys():
        if key not in table_of:
            raise InputError(f"Backtest has no setting '{key}'. {suggestion(key, [*top_level, *table_of])}")
        tables[table_of[key]] = {**tables.get(table_of[key], {}), key: settings[key]}
    return tables


def _as_setting(given: Any, table: str, folder: Path) -> Any:
    """Return a setting as TOML would give it. A frame becomes a file, and an `Input` also its keys for reading."""
    file_key = _FILE_KEYS.get(table, "path")
    if _is_input(given):
        given = {file_key: given}
    if not isinstance(given, Mapping):
        return str(given) if isinstance(given, PathLike) else given
    file = given.get(file_key)
    if not _is_input(file):
        return {key: _as_setting(value, table, folder) for key, value in given.items()}
    opened = file if isinstance(file, Input) else Input(file)
    options = opened.options.model_dump(exclude_defaults=True)
    return {**options, **given, file_key: _as_path(opened.source, table, folder)}


def _is_input(given: Any) -> bool:
    return isinstance(given, Input | pl.LazyFrame) or hasattr(given, "columns")


def _as_path(source: Any, name: str, folder: Path) -> str:
    if isinstance(source, str | PathLike):
        return str(source)
    file = Path(mkdtemp(dir=folder)) / f"{name}.parquet"  # Messages name it.
    as_frame(source, "items", name, list).lazy().sink_parquet(file, compression="lz4")
    return str(file)
