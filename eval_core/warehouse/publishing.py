"""Build metrics.duckdb and tables/ from the runs and verdicts, aside, and swap them in by renames."""

import hashlib
import shutil
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import duckdb
import polars as pl
from filelock import BaseFileLock, FileLock

from eval_core.common.files import clear_drafts, move_into_place
from eval_core.common.sqlfiles import (
    Connection,
    connect,
    fetch,
    identifier,
    literal,
    parquet_files,
    statement,
)
from eval_core.warehouse import experiment_tables, per_user, schema
from eval_core.warehouse.changes import changes
from eval_core.warehouse.format_version import FORMAT_VERSION
from eval_core.warehouse.live_parquet import replace_live, wipe_earlier_versions
from eval_core.warehouse.runs import DamagedFileError, Run, Runs, is_whole, set_aside_if_unreadable
from eval_core.warehouse.verdict_files import Verdicts

DATABASE = "metrics.duckdb"
# Any other table of the schema holds the rows of the current runs' files of its name.
_DERIVED = (
    "runs",
    "metric_revisions",
    "metrics",
    "headline",
    "changes",
    "verdicts",
    "publication",
    *experiment_tables.TABLES,
)
# Too large to write anew each night, so only the rows of changed runs are. Nothing may alter a run's rows of these.
LARGE_TABLES = ("item_metrics",)
CURRENT_RUNS = "select run_id, finished_at from {schema}runs where is_current"
_SECONDS_TO_FINISH_QUERIES = 0.25


@dataclass(frozen=True)
class _Record:
    """What there is to publish."""

    warehouse: Path

    @cached_property
    def committed(self) -> list[Run]:
        return Runs(self.warehouse).committed()

    @cached_property
    def runs(self) -> list[Run]:
        return [run for run in self.committed if not run.damage]

    @cached_property
    def verdicts(self) -> list[Path]:
        return list(filter(is_whole, Verdicts(self.warehouse).files()))

    @cached_property
    def experiments(self) -> Path | None:
        return experiment_tables.stored_file(self.warehouse)

    @cached_property
    def newest(self) -> Run | None:
        """The run whose per-user rows are published."""
        dates = sorted({run.date for run in self.runs}, reverse=True)
        return next(filter(None, map(Runs(self.warehouse).current, dates)), None)

    @cached_property
    def outdated(self) -> list[str]:
        return [run.id for run in self.runs if run.is_outdated]

    @cached_property
    def per_user_fingerprint(self) -> str:
        run = self.newest
        if not run:
            return _digest(None)
        files = (file for folder in per_user.FOLDERS.values() for file in run.per_user_files(folder))
        return _digest(run.id, run.facts["finished_at"], [file.stat().st_size for file in files])

    @cached_property
    def fingerprint(self) -> str:
        names = [run.id for run in self.runs] + [file.name for file in self.verdicts]
        experiments = self.experiments and self.experiments.read_bytes()
        return _digest(names, len(self.committed), self.outdated, self.per_user_fingerprint, experiments)

    def faults(self) -> list[str]:
        files = sorted(set(Verdicts(self.warehouse).folder.glob("*.parquet*")) - set(self.verdicts))
        faults = [f"{file} is damaged, and is left out. Restore or delete it." for file in files]
        return Runs(self.warehouse).faults() + faults


def summary_tables(*, large: bool = True) -> list[schema.Table]:
    """Return the published tables that hold no per-user rows."""
    left_out = (*per_user.TABLES, *(() if large else LARGE_TABLES))
    return [table for name, table in schema.tables().items() if name not in left_out]


def publishing_lock(warehouse: Path) -> BaseFileLock:
    """Return the lock that is held to publish the record, and to change what is already in it."""
    return FileLock(warehouse / "publish.lock")


def publish(warehouse: Path, memory_limit: str, *, afresh: bool = False, wait: bool = True) -> list[str]:
    """Bring what analysts see up to date. Returns a sentence for each damaged or stray file that is left out.

    With `afresh`, no byte of the previous file is kept, whatever it says of itself. Without `wait`, it raises
    `filelock.Timeout` if another process is publishing.
    """
    with publishing_lock(warehouse).acquire(blocking=wait):
        record = _Record(warehouse)
        try:
            _publish(record, memory_limit, afresh)
        except (duckdb.Error, DamagedFileError):
            if not _set_aside_unreadable(record):
                raise
            record = _Record(warehouse)
            _publish(record, memory_limit, afresh)
        return record.faults()


def store_experiments(warehouse: Path, rows: pl.DataFrame | None) -> None:
    """Put these experiments in the record, for the next publishing."""
    with publishing_lock(warehouse):
        experiment_tables.store(warehouse, rows)


def open_published(warehouse: Path) -> Connection:
    """Open the newest metrics.duckdb, read-only.

    It is attached: opened by name, it would be whichever file this process already has open under that name.
    """
    connection = connect()
    connection.execute(f"attach {literal(warehouse / DATABASE)} as published (read_only); use published")
    return connection


def has_current_schema(warehouse: Path) -> bool:
    """Return whether metrics.duckdb can be read, and has the tables of this version."""
    return _publication(warehouse).get("schema_fingerprint") == _digest()


def current_runs(connection: Connection, runs: Sequence[Run]) -> list[Run]:
    current = set(fetch(connection, "select run_id from runs where is_current")["run_id"])
    return [run for run in runs if run.id in current]


def _publish(record: _Record, memory_limit: str, afresh: bool) -> None:
    warehouse = record.warehouse
    draft = warehouse / "publish.tmp"
    shutil.rmtree(draft, ignore_errors=True)
    published = {} if afresh else _publication(warehouse)
    if published.get("record_fingerprint") == record.fingerprint:
        return
    (draft / "tables").mkdir(parents=True)
    try:
        reused = published.get("schema_fingerprint") == _digest()
        if reused:
            shutil.copyfile(warehouse / DATABASE, draft / DATABASE)
        # The draft is flushed once, as it is swapped in.
        settings = {
            "memory_limit": memory_limit,
            "temp_directory": str(draft / "spill"),
            "fsync_mode": "none",
        }
        with closing(connect(draft / DATABASE, read_only=False, **settings)) as connection:
            _build_summaries(connection, record, draft, reused)
            # A verdict or a restated date leaves the per-user rows as they are.
            if published.get("per_user_fingerprint") != record.per_user_fingerprint:
                per_user.drop(connection)
                per_user.copy_in(connection, record.newest)
            connection.execute("checkpoint")  # closing would do it too, but keeps quiet about a full disk
        _swap_in(draft, warehouse, afresh)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _build_summaries(connection: Connection, record: _Record, draft: Path, reused: bool) -> None:
    """Fill every table but those with per-user rows, and write the small ones to the draft's tables/."""
    connection.execute("begin")
    current_before = _current_run_versions(connection) if reused else set()
    for table in summary_tables():
        if not (reused and table.name in LARGE_TABLES):
            table.create(connection)
    _insert_record(connection, record)
    unchanged = {run_id for run_id, _ in current_before & _current_run_versions(connection)}
    _insert_results(connection, current_runs(connection, record.runs), unchanged)
    _insert_rows(
        connection, "changes", changes(fetch(connection, statement("publish/segment_values"))), draft
    )
    if record.experiments:
        _insert(connection, "experiments", [record.experiments])
        _insert_rows(
            connection, "experiment_agreement", experiment_tables.compare_with_runs(connection), draft
        )
    connection.execute("commit")
    for table in summary_tables(large=False):
        connection.execute(f"copy {table.name} to {literal(draft / 'tables' / f'{table.name}.parquet')}")


def _insert_record(connection: Connection, record: _Record) -> None:
    """Insert every verdict, every run and its metrics, and mark the runs that are current."""
    fingerprints = [record.fingerprint, record.per_user_fingerprint, _digest()]
    connection.execute("insert into publication values (now(), ?, ?, ?, ?)", [FORMAT_VERSION, *fingerprints])
    _insert(connection, "verdicts", record.verdicts)
    _insert(connection, "runs", _files_of("run", record.runs))
    damaged = [run for run in record.committed if run.damage]
    states = {
        "outdated": record.outdated,
        "damaged_dates": [run.date for run in damaged],
        "damaged_revisions": [run.revision for run in damaged],
    }
    connection.execute(statement("publish/runs"), states)
    _insert(connection, "metric_revisions", _files_of("metrics", record.runs))
    columns = {
        name: ", ".join(map(identifier, schema.tables()[name].columns)) for name in ("metrics", "headline")
    }
    connection.execute(statement("publish/metrics", **columns))


def _insert_results(connection: Connection, current: list[Run], unchanged: set[str]) -> None:
    """Insert the current runs' other tables. The large ones keep the rows of the `unchanged` runs."""
    changed = [run for run in current if run.id not in unchanged]
    for table in summary_tables():
        if table.name in LARGE_TABLES:
            deletion = f"delete from {table.name} where run_id not in (select unnest(?::varchar[]))"
            connection.execute(deletion, [list(unchanged)])
            _insert(connection, table.name, _files_of(table.name, changed))
        elif table.name not in _DERIVED:
            _insert(connection, table.name, _files_of(table.name, current))


def _current_run_versions(connection: Connection) -> set[tuple[str, object]]:
    return set(connection.execute(CURRENT_RUNS.format(schema="")).fetchall())


def _files_of(table: str, runs: Sequence[Run]) -> list[Path]:
    return [run.folder / f"{table}.parquet" for run in runs if run.has(table)]


def _insert(connection: Connection, table: str, files: list[Path]) -> None:
    """Insert the columns that the table declares. Those that a file lacks are null."""
    if files:
        declared = ", ".join(map(literal, schema.tables()[table].columns))
        columns = f"columns(lambda name: name in ({declared}))"
        connection.execute(f"insert into {table} by name select {columns} from {parquet_files(files)}")


def _insert_rows(connection: Connection, table: str, rows: pl.DataFrame, draft: Path) -> None:
    file = draft / f"{table}.parquet"
    rows.write_parquet(file)
    _insert(connection, table, [file])


def _set_aside_unreadable(record: _Record) -> bool:
    """Read every file that publishing needs, and return whether any had to be set aside."""
    files = [file for run in record.runs for file in run.folder.glob("*.parquet")]
    return sum(map(set_aside_if_unreadable, (*files, *record.verdicts))) > 0


def _swap_in(draft: Path, warehouse: Path, afresh: bool) -> None:
    targets = {file: warehouse / file.relative_to(draft) for file in (draft / "tables").iterdir()}
    for file, target in targets.items():
        clear_drafts(target)
        replace_live(file, target)
    if afresh:
        time.sleep(_SECONDS_TO_FINISH_QUERIES)
        for target in targets.values():
            wipe_earlier_versions(target)
    # The database goes last: its fingerprint is what says that publishing finished.
    (warehouse / f"{DATABASE}.wal").unlink(missing_ok=True)
    (draft / DATABASE).chmod(0o444)
    move_into_place(draft / DATABASE, warehouse / DATABASE)


def _digest(*facts: object) -> str:
    """Return a hash of the facts and the schema, so that a version with other tables publishes them again."""
    return hashlib.sha256(repr((facts, FORMAT_VERSION, schema.tables())).encode()).hexdigest()[:16]


def _publication(warehouse: Path) -> dict[str, object]:
    if not (warehouse / "tables" / "publication.parquet").exists():
        return {}
    try:
        with closing(open_published(warehouse)) as connection:
            return fetch(connection, "from publication").row(0, named=True)
    except duckdb.Error:  # missing or damaged, and so due to be rebuilt
        return {}
