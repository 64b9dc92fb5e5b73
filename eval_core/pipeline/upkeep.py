"""Looking after the warehouse: free space, erase users, withdraw log files or dates.

Each job can be killed at any moment. Running it again finishes it.
"""

import datetime as dt
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from eval_core.common.clean_ids import without_zero_fraction
from eval_core.common.files import clear_drafts
from eval_core.configuration import Configuration
from eval_core.errors import InputError
from eval_core.events.forgetting import Erased
from eval_core.events.store import EventStore
from eval_core.pipeline.outputs import send_outputs
from eval_core.pipeline.project import duckdb_memory
from eval_core.pipeline.steps import Steps
from eval_core.readers.sources.remote import is_remote
from eval_core.readers.sources.variables import expand
from eval_core.warehouse import erasing
from eval_core.warehouse.forgotten import Forgotten, Redactor, user_hash
from eval_core.warehouse.presence import has_warehouse
from eval_core.warehouse.publishing import publish, publishing_lock
from eval_core.warehouse.runs import DamagedFileError, Run, Runs
from eval_core.warehouse.verdict_files import Verdicts


@dataclass(frozen=True)
class Pruned:
    """What `prune` did."""

    runs: int
    bytes_freed: int
    notes: list[str]  # about damaged and stray files
    faults: list[str]  # the outputs that failed


@dataclass
class Forgetting:
    """What `forget` did, or would do."""

    events: int = 0
    runs: int = 0  # that were withdrawn
    outdated: list[dt.date] = field(default_factory=list)  # dates whose results rest on what is forgotten
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def prune(configuration: Configuration, before: dt.date) -> Pruned:
    """Drop the per-user rows of earlier dates. Summaries, verdicts and events stay."""
    warehouse = configuration.warehouse_folder
    if not has_warehouse(warehouse):
        raise InputError(f"There is no warehouse at {warehouse}, so there is nothing to prune.")
    size = _size(warehouse)
    with _changing(configuration) as (_, runs):
        dropped = sum(
            erasing.drop_per_user_rows(run, warehouse) for run in runs.committed() if run.date < before
        )
    notes, faults = _publish(configuration, erased=False)
    return Pruned(dropped, max(0, size - _size(warehouse)), notes, faults)


def forget_users(
    configuration: Configuration, user_ids: Sequence[str], *, dry_run: bool = False
) -> Forgetting:
    """Erase users from the events, the runs and the verdicts."""
    ids = {without_zero_fraction(user_id.strip()) for user_id in user_ids}
    warehouse = configuration.warehouse_folder
    if "" in ids:
        raise InputError("--user is empty. Give the id as the log spells it.")
    with _erasing(configuration, dry_run) as (store, runs, done):
        erased = store.forget_users(ids)
        done.events = erased.events
        resting = _resting_on(runs, erased)
        if dry_run:
            resting += [run for run in runs.all() if erasing.files_with_users(run, ids)]
        else:
            for run in resting:
                run.mark_outdated()
            redactor = Redactor(Forgotten(frozenset(map(user_hash, ids))))
            for run in runs.folders():
                done.notes += erasing.erase_from_run(run, ids, redactor, warehouse)
            erasing.erase_from_verdicts(Verdicts(warehouse), redactor)
        done.outdated = _outdated_dates(runs, resting)
    return done


def forget_files(configuration: Configuration, paths: Sequence[str], *, dry_run: bool = False) -> Forgetting:
    """Withdraw log files. Their paths are relative to the working directory."""
    warehouse = configuration.warehouse_folder
    with _erasing(configuration, dry_run) as (store, runs, done):
        erasures = []
        for path in paths:
            location = path if is_remote(expand(path)) else Path(expand(path)).expanduser().absolute()
            try:
                erasures.append(store.forget_file(location, configuration.folder))
            except InputError:
                # An earlier try may have got far enough for the store to lose the name.
                if not _unfinished(warehouse).exists():
                    raise
        resting = []
        for erased in erasures:
            done.events += erased.events
            affected = _resting_on(runs, erased)
            resting += affected
            if not dry_run:
                _outdate(affected, erased, warehouse)
        done.outdated = _outdated_dates(runs, resting)
    return done


def forget_dates(
    configuration: Configuration, dates: Sequence[dt.date], *, dry_run: bool = False
) -> Forgetting:
    """Withdraw every run of these dates. Events and verdicts stay."""
    done = Forgetting()
    with _changing(configuration) as (_, runs):
        for date in dates:
            if not runs.committed(date) and not _unfinished(runs.warehouse).exists():
                raise InputError(f"{date} has no run to withdraw. `nightrank sql 'from runs'` lists them.")
        done.runs = sum(len(runs.committed(date)) for date in set(dates))
        if dry_run:
            return done
        _unfinished(runs.warehouse).touch()
        for date in dates:
            runs.withdraw(date)
    done.notes, done.faults = _publish(configuration, erased=True)
    return done


def _outdate(runs: list[Run], erased: Erased, warehouse: Path) -> None:
    """Mark the runs that rest on a withdrawn file."""
    for run in runs:
        run.mark_outdated()
        # Its relevance came from the file, and no row says which.
        if erased.last_time and run.facts["window_start"] <= erased.last_time:
            erasing.drop_per_user_rows(run, warehouse)


@contextmanager
def _changing(configuration: Configuration) -> Iterator[tuple[EventStore, Runs]]:
    """Yield the store and the runs, with the locks that changing them needs."""
    warehouse = configuration.warehouse_folder
    runs = Runs(warehouse)
    with EventStore(warehouse, memory_limit=duckdb_memory(configuration)) as store:
        erasing.clear_leftovers(warehouse)
        # Where there was no warehouse, a refusal should not leave a lock file.
        with publishing_lock(warehouse) if runs.committed() else nullcontext():
            yield store, runs


@contextmanager
def _erasing(configuration: Configuration, dry_run: bool) -> Iterator[tuple[EventStore, Runs, Forgetting]]:
    """Yield what an erasure works on, then commit and publish it.

    The store is committed after the runs are marked, as only its events say which runs those are.
    """
    done = Forgetting()
    with _changing(configuration) as (store, runs):
        yield store, runs, done
        if dry_run:
            return
        _unfinished(runs.warehouse).touch()
        store.scrub()
    notes, done.faults = _publish(configuration, erased=True)
    done.notes += notes


def _publish(configuration: Configuration, *, erased: bool) -> tuple[list[str], list[str]]:
    """Publish into a new file, and send the outputs. Returns the notes on damaged files, and the faults."""
    warehouse = configuration.warehouse_folder
    notes = publish(warehouse, duckdb_memory(configuration), afresh=True)
    if erased:
        _rewrite_report(warehouse)
        _unfinished(warehouse).unlink(missing_ok=True)
    return notes, send_outputs(configuration, Steps())


def _rewrite_report(warehouse: Path) -> None:
    page = warehouse / "report.html"
    clear_drafts(page)
    if page.exists():
        from eval_core.report.page import write_report

        page.unlink()
        with suppress(InputError):  # there may be no results left
            write_report(warehouse, page)


def _unfinished(warehouse: Path) -> Path:
    """Return the file that is there while a `forget` has begun and not finished."""
    return warehouse / "forget.unfinished"


def _resting_on(runs: Runs, erased: Erased) -> list[Run]:
    """Return the runs in whose history or window an erased event may have been."""
    if not erased.first_time:
        return []
    resting = []
    for run in runs.all():
        with suppress(DamagedFileError):
            if erased.first_time < run.facts["window_end"]:
                resting.append(run)
    return resting


def _outdated_dates(runs: Runs, resting: list[Run]) -> list[dt.date]:
    outdated = {*resting, *(run for run in runs.all() if run.is_outdated)}
    return [date for date in sorted({run.date for run in outdated}) if runs.current(date) in outdated]


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
