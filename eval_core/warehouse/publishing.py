"""The run folders and verdicts → metrics.duckdb and tables/. Both are built aside and swapped in by renames."""

import hashlib
import re
import shutil
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import duckdb
from filelock import BaseFileLock, FileLock

from eval_core.common.sqlfiles import (
    Connection,
    connect,
    fetch,
    identifier,
    literal,
    parquet_files,
    statement,
)
from eval_core.warehouse.changes import changes
from eval_core.warehouse.runs import FORMAT_VERSION, NIGHTLY, Run, Runs, flush
from eval_core.warehouse.verdicts import Verdicts

DATABASE = "metrics.duckdb"
# Each published table of per-user rows, and the run's folder that it is read from.
PER_USER_TABLES = {"user_metrics": "values", "relevance": "relevance"}
_CURRENT_ONLY = ("comparisons", "data_quality", "exposure", "ndcg_by_k")
_TABLE = re.compile(r"create table (\w+) \( -- (.*?)\n(.*?)\n\);", re.DOTALL)


@dataclass(frozen=True)
class _Record:
    runs: list[Run]
    verdicts: list[Path]

    @cached_property
    def newest(self) -> Run | None:
        """The run whose per-user rows are published."""
        return next((run for run in reversed(self.runs) if run.facts["kind"] == NIGHTLY), None)

    @cached_property
    def outdated(self) -> list[str]:
        return [run.id for run in self.runs if run.is_outdated]

    @cached_property
    def per_user_fingerprint(self) -> str:
        if not (run := self.newest):
            return _digest()
        files = (file for table in PER_USER_TABLES.values() for file in run.per_user_files(table))
        return _digest(run.id, run.facts["finished_at"], [file.stat().st_size for file in files])

    @cached_property
    def fingerprint(self) -> str:
        names = [run.id for run in self.runs] + [file.name for file in self.verdicts]
        return _digest(names, self.outdated, self.per_user_fingerprint)


def publishing_lock(warehouse: Path) -> BaseFileLock:
    """Held to read the record for publishing, and to change what is already in it."""
    return FileLock(warehouse / "publish.lock")


def publish(warehouse: Path, memory_limit: str, *, afresh: bool = False) -> None:
    """Bring what analysts see up to date with the record. It does nothing if it is.

    With `afresh`, no byte of the previous file is kept, whatever it says of itself.
    """
    with publishing_lock(warehouse):
        record, draft = _Record(Runs(warehouse).all(), Verdicts(warehouse).files()), warehouse / "publish.tmp"
        shutil.rmtree(draft, ignore_errors=True)
        published = {} if afresh else _publication(warehouse)
        if published.get("record_fingerprint") == record.fingerprint:
            return
        (draft / "tables").mkdir(parents=True)
        try:
            # Per-user rows take nearly all the time, and a verdict or a restated date leaves them as they are.
            if reused := published.get("per_user_fingerprint") == record.per_user_fingerprint:
                shutil.copyfile(warehouse / DATABASE, draft / DATABASE)
            settings = {"memory_limit": memory_limit, "temp_directory": str(draft / "spill")}
            with closing(connect(draft / DATABASE, read_only=False, **settings)) as connection:
                _build_summaries(connection, record, draft)
                if not reused:
                    _build_per_user(connection, record.newest)
                connection.execute("checkpoint")  # closing would do it too, but keeps quiet about a full disk
            _swap_in(draft, warehouse)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def open_published(warehouse: Path) -> Connection:
    """The newest metrics.duckdb, read-only.

    It is attached: opened by name, it would be whichever file this process already has open under that name.
    """
    connection = connect()
    connection.execute(f"attach {literal(warehouse / DATABASE)} as published (read_only); use published")
    return connection


def current_runs(connection: Connection, runs: Sequence[Run]) -> list[Run]:
    current = set(fetch(connection, "select run_id from runs where is_current")["run_id"])
    return [run for run in runs if run.id in current]


def per_user_query(table: str, run: Run) -> str | None:
    """SQL for one run's rows of `user_metrics` or `relevance`, unless it was pruned."""
    files = run.per_user_files(PER_USER_TABLES[table])
    date = literal(run.folder.parent.name)
    return statement(f"publish/{table}", date=date, files=parquet_files(files)) if files else None


def _build_summaries(connection: Connection, record: _Record, draft: Path) -> None:
    def stored(table: str, among: Sequence[Run]) -> str:
        return parquet_files(run.folder / f"{table}.parquet" for run in among)

    tables = [name for name, *_ in _TABLE.findall(_schema()) if name not in PER_USER_TABLES]
    connection.execute("begin")
    _create_tables(connection, tables)
    fingerprints = [record.fingerprint, record.per_user_fingerprint]
    connection.execute("insert into publication values (now(), ?, ?, ?)", [FORMAT_VERSION, *fingerprints])
    if runs := record.runs:
        connection.execute(statement("publish/runs", run=stored("run", runs)), {"outdated": record.outdated})
        connection.execute(statement("publish/metrics", metrics=stored("metrics", runs)))
    if record.verdicts:
        connection.execute(f"insert into verdicts by name from {parquet_files(record.verdicts)}")
    current = current_runs(connection, runs)
    for table in _CURRENT_ONLY:
        if having := [run for run in current if run.has(table)]:
            connection.execute(f"insert into {table} by name from {stored(table, having)}")
    changes(fetch(connection, statement("publish/segment_values"))).write_parquet(
        file := draft / "changes.parquet"
    )
    connection.execute(f"insert into changes by name from {parquet_files([file])}")
    connection.execute("commit")
    for table in tables:
        connection.execute(f"copy {table} to {literal(draft / 'tables' / f'{table}.parquet')}")


def _build_per_user(connection: Connection, run: Run | None) -> None:
    _create_tables(connection, PER_USER_TABLES)
    connection.execute("set preserve_insertion_order = false")  # keeping it takes a fifth of the time
    for table in PER_USER_TABLES:
        if run and (query := per_user_query(table, run)):
            connection.execute(f"insert into {table} by name {query}")


def _create_tables(connection: Connection, names: Collection[str]) -> None:
    """Empty, in place of any that are there, with the schema's remarks as comments."""
    tables = _TABLE.findall(_schema())
    described = {
        (table, column): text
        for table, _, body in tables
        for column, text in re.findall(r"(?m)^ +(\w+) .*?(?:-- (.*))?$", body)
    }
    statements = [
        f"create or replace table {table} (\n{body}\n); comment on table {table} is {literal(remark)}"
        for table, remark, body in tables
        if table in names
    ]
    for (table, column), own in described.items():
        if table in names:
            first = next(text for (_, name), text in described.items() if name == column and text)
            text = own or described.get(("metrics", column)) or first
            statements.append(f"comment on column {table}.{identifier(column)} is {literal(text)}")
    connection.execute(";".join(statements))


def _swap_in(draft: Path, warehouse: Path) -> None:
    (warehouse / "tables").mkdir(exist_ok=True)
    # The database goes last: its fingerprint is what says that publishing finished.
    files = [*(draft / "tables").iterdir(), draft / DATABASE]
    for file in files:
        flush(file)
        file.chmod(0o444)
    (warehouse / f"{DATABASE}.wal").unlink(missing_ok=True)
    for file in files:
        file.replace(warehouse / file.relative_to(draft))
    flush(warehouse)


def _schema() -> str:
    return "\n".join(statement(f"publish/schema/{part}") for part in ("results", "record", "verdicts"))


def _digest(*facts: object) -> str:
    """A new version that publishes other tables publishes them again."""
    return hashlib.sha256(repr((facts, _schema())).encode()).hexdigest()[:16]


def _publication(warehouse: Path) -> dict[str, object]:
    if not (warehouse / "tables" / "publication.parquet").exists():
        return {}
    try:
        with closing(open_published(warehouse)) as connection:
            return fetch(connection, "from publication").row(0, named=True)
    except duckdb.Error:  # missing or damaged, and so due to be rebuilt
        return {}
