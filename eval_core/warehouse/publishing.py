"""The run folders → metrics.duckdb and tables/. Both are built aside and swapped in by renames."""

import hashlib
import re
import shutil
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import duckdb
from filelock import FileLock

from eval_core.sqlfiles import Connection, connect, fetch, identifier, literal, parquet_files, statement
from eval_core.warehouse.changes import changes
from eval_core.warehouse.runs import FORMAT_VERSION, PER_USER, Run, Runs, flush
from eval_core.warehouse.verdicts import Verdicts

DATABASE = "metrics.duckdb"
# Each published table of per-user rows, and the run's folder that it is read from.
PER_USER_TABLES = {"user_metrics": "values", "relevance": "relevance"}
_CURRENT_ONLY = ("comparisons", "data_quality", "exposure", "ndcg_by_k")


def publish(warehouse: Path, memory_limit: str) -> None:
    """Bring what analysts see up to date with the record. It does nothing if it is."""
    with FileLock(warehouse / "publish.lock"):
        runs, draft = Runs(warehouse).all(), warehouse / "publish.tmp"
        verdicts = Verdicts(warehouse).files()
        record = _record_fingerprint(runs, verdicts)
        shutil.rmtree(draft, ignore_errors=True)
        if _published_fingerprint(warehouse) == record:
            return
        (draft / "tables").mkdir(parents=True)
        try:
            settings = {"memory_limit": memory_limit, "temp_directory": str(draft / "spill")}
            with closing(connect(draft / DATABASE, read_only=False, **settings)) as connection:
                _build(connection, runs, verdicts, record, draft)
            _swap_in(draft, warehouse)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def current_runs(connection: Connection, runs: Sequence[Run]) -> list[Run]:
    current = set(fetch(connection, "select run_id from runs where is_current")["run_id"])
    return [run for run in runs if run.id in current]


def per_user_query(table: str, run: Run) -> str | None:
    """SQL for one run's rows of `user_metrics` or `relevance`, unless it was pruned."""
    files = run.per_user_files(PER_USER_TABLES[table])
    date = literal(run.folder.parent.name)
    return statement(f"publish/{table}", date=date, files=parquet_files(files)) if files else None


def _build(
    connection: Connection, runs: Sequence[Run], verdicts: list[Path], record: str, draft: Path
) -> None:
    def stored(table: str, among: Sequence[Run]) -> str:
        return parquet_files(run.folder / f"{table}.parquet" for run in among)

    connection.execute("begin")
    _create_tables(connection)
    connection.execute("insert into publication values (now(), ?, ?)", [FORMAT_VERSION, record])
    if runs:
        connection.execute(
            statement("publish/runs", run=stored("run", runs)),
            {"outdated": [run.id for run in runs if run.is_outdated]},
        )
        connection.execute(statement("publish/metrics", metrics=stored("metrics", runs)))
    if verdicts:
        connection.execute(f"insert into verdicts by name from {parquet_files(verdicts)}")
    current = current_runs(connection, runs)
    for table in _CURRENT_ONLY:
        if having := [run for run in current if run.has(table)]:
            connection.execute(f"insert into {table} by name from {stored(table, having)}")
    changes(fetch(connection, statement("publish/segment_values"))).write_parquet(
        file := draft / "changes.parquet"
    )
    connection.execute(f"insert into changes by name from {parquet_files([file])}")
    connection.execute("commit")
    for (table,) in connection.execute("show tables").fetchall():
        if table not in PER_USER_TABLES:
            connection.execute(f"copy {table} to {literal(draft / 'tables' / f'{table}.parquet')}")
        elif current and (query := per_user_query(table, current[-1])):
            connection.execute(f"insert into {table} by name {query}")


def _create_tables(connection: Connection) -> None:
    schema = statement("publish/schema")
    described: dict[tuple[str, str], str] = {}
    comments = []
    for table, remark, body in re.findall(r"create table (\w+) \( -- (.*?)\n(.*?)\n\);", schema, re.DOTALL):
        comments.append(f"comment on table {table} is {literal(remark)}")
        described |= {
            (table, column): text for column, text in re.findall(r"(?m)^ +(\w+) .*?(?:-- (.*))?$", body)
        }
    for (table, column), own in described.items():
        first = next(text for (_, name), text in described.items() if name == column and text)
        text = own or described.get(("metrics", column)) or first
        comments.append(f"comment on column {table}.{identifier(column)} is {literal(text)}")
    connection.execute(schema + ";".join(comments))


def _swap_in(draft: Path, warehouse: Path) -> None:
    (warehouse / "tables").mkdir(exist_ok=True)
    # The database goes last: its fingerprint is what says that publishing finished.
    for file in (*(draft / "tables").iterdir(), draft / DATABASE):
        target = warehouse / file.relative_to(draft)
        flush(file)
        file.chmod(0o444)
        target.with_name(f"{target.name}.wal").unlink(missing_ok=True)
        file.replace(target)
    flush(warehouse)


def _record_fingerprint(runs: Sequence[Run], verdicts: list[Path]) -> str:
    listing = [(run.id, (run.folder / PER_USER).exists()) for run in runs], [file.name for file in verdicts]
    return hashlib.sha256(repr((listing, statement("publish/schema"))).encode()).hexdigest()[:16]


def _published_fingerprint(warehouse: Path) -> str | None:
    if not (warehouse / "tables" / "publication.parquet").exists():
        return None
    try:
        with closing(open_published(warehouse)) as connection:
            return str(fetch(connection, "select record_fingerprint from publication").item())
    except duckdb.Error:  # missing or damaged, and so due to be rebuilt
        return None


def open_published(warehouse: Path) -> Connection:
    """The newest metrics.duckdb, read-only.

    It is attached: opened by name, it would be whichever file this process already has open under that name.
    """
    connection = connect()
    connection.execute(f"attach {literal(warehouse / DATABASE)} as published (read_only); use published")
    return connection
