"""Looking after the warehouse: free space, erase a user, withdraw a log file.

Each job can be killed at any moment. Running it again finishes it.
"""

import datetime as dt
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from eval_core.configuration import Configuration
from eval_core.errors import InputError
from eval_core.events.forgetting import Erased
from eval_core.events.store import EventStore
from eval_core.pipeline.project import duckdb_memory
from eval_core.readers.sources.files import is_remote
from eval_core.warehouse import erasing
from eval_core.warehouse.publishing import publish, publishing_lock
from eval_core.warehouse.removal import has_warehouse
from eval_core.warehouse.runs import Run, Runs
from eval_core.warehouse.verdicts import Verdicts


@dataclass(frozen=True)
class Pruned:
    runs: int
    bytes_freed: int


@dataclass(frozen=True)
class Forgotten:
    events: int
    outdated: list[dt.date]  # the dates whose current results rest on forgotten events


def prune(configuration: Configuration, before: dt.date) -> Pruned:
    """Drop the per-user rows of earlier dates. Summaries, verdicts and events stay."""
    warehouse = configuration.warehouse_folder
    if not has_warehouse(warehouse):
        raise InputError(f"{warehouse}: no warehouse is there, so there is nothing to prune.")
    size = _size(warehouse)
    with _changing(configuration) as (_, runs):
        dropped = sum(erasing.drop_per_user_rows(run, warehouse) for run in runs if run.date < before)
    publish(warehouse, duckdb_memory(configuration))
    return Pruned(dropped, max(0, size - _size(warehouse)))


def forget_user(configuration: Configuration, user_id: str) -> Forgotten:
    if not (user_id := user_id.strip()):
        raise InputError("--user is empty. Give the id as the log spells it.")
    with _forgetting(configuration) as (store, runs):
        erased = store.forget_user(user_id)
        _outdate(runs, erased)
        for run in runs:
            erasing.erase_from_run(run, user_id)
        erasing.erase_from_verdicts(Verdicts(configuration.warehouse_folder), user_id)
    return Forgotten(erased.events, _outdated_dates(configuration))


def forget_file(configuration: Configuration, path: str | Path) -> Forgotten:
    """The path is relative to the working directory."""
    warehouse = configuration.warehouse_folder
    location = path if is_remote(str(path)) else Path(path).expanduser().absolute()
    with _forgetting(configuration) as (store, runs):
        try:
            erased = store.forget_file(location, configuration.folder)
        except InputError:
            if not _unfinished(warehouse).exists():
                raise
            erased = Erased(0, None, None)  # an earlier try got far enough for the store to lose its name
        for run in _outdate(runs, erased):
            # Its relevance came from the file, and no row says which.
            if erased.last_time and run.facts["window_start"] <= erased.last_time:
                erasing.drop_per_user_rows(run, warehouse)
    return Forgotten(erased.events, _outdated_dates(configuration))


@contextmanager
def _changing(configuration: Configuration) -> Iterator[tuple[EventStore, list[Run]]]:
    warehouse = configuration.warehouse_folder
    runs = Runs(warehouse)
    with EventStore(warehouse, memory_limit=duckdb_memory(configuration)) as store:
        erasing.clear_leftovers(warehouse)
        committed = runs.all()
        # Where there was no warehouse, a refusal should not leave a lock file.
        with publishing_lock(warehouse) if committed else nullcontext():
            yield store, committed


@contextmanager
def _forgetting(configuration: Configuration) -> Iterator[tuple[EventStore, list[Run]]]:
    """The store commits after the runs are marked, as only its events say which runs those are."""
    warehouse = configuration.warehouse_folder
    with _changing(configuration) as (store, runs):
        yield store, runs
        _unfinished(warehouse).touch()
        store.scrub()
    publish(warehouse, duckdb_memory(configuration), afresh=True)
    _unfinished(warehouse).unlink(missing_ok=True)


def _unfinished(warehouse: Path) -> Path:
    return warehouse / "forget.unfinished"


def _outdate(runs: list[Run], erased: Erased) -> list[Run]:
    """Any earlier event counts: it is history, and a part of the catalogue and of `popular`."""
    touched = [run for run in runs if erased.first_time and erased.first_time < run.facts["window_end"]]
    for run in touched:
        run.mark_outdated()
    return touched


def _outdated_dates(configuration: Configuration) -> list[dt.date]:
    runs = Runs(configuration.warehouse_folder)
    dates = sorted({run.date for run in runs.all() if run.is_outdated})
    return [date for date in dates if (current := runs.current(date)) and current.is_outdated]


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
