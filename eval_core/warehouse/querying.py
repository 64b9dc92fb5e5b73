"""An analyst's query: over the published tables, with every date's per-user rows, and unable to write."""

import glob
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from eval_core.common.sqlfiles import Connection
from eval_core.errors import InputError
from eval_core.warehouse.publishing import (
    DATABASE,
    PER_USER_TABLES,
    current_runs,
    open_published,
    per_user_query,
)
from eval_core.warehouse.runs import Runs
from eval_core.warehouse.statements import refuse_writing


@contextmanager
def published(warehouse: Path) -> Iterator[Connection]:
    Runs(warehouse)  # refuses a newer format
    if not (warehouse / DATABASE).exists():
        raise InputError(f"{warehouse / DATABASE}: no results yet. Make some with `nightrank run`.")
    try:
        connection = open_published(warehouse)
    except duckdb.Error as error:
        raise InputError(
            f"{warehouse / DATABASE} cannot be opened ({error}). `nightrank run` rebuilds it."
        ) from None
    with closing(connection):
        yield connection


@contextmanager
def query(warehouse: Path, sql: str) -> Iterator[duckdb.DuckDBPyRelation]:
    """The result of one query, to be read before the context ends."""
    with TemporaryDirectory() as spill, published(warehouse) as connection:
        try:
            refuse_writing(connection, sql)
            _confine(connection, _reach_every_date(connection, warehouse, sql), spill)
            if (result := connection.sql(sql)) is None:
                raise InputError("There is no query to run. Try `show tables`.")
            yield result
        except duckdb.Error as error:
            raise InputError(
                f"{error}\n`nightrank sql 'show tables'` lists what there is to query."
            ) from None


def _reach_every_date(connection: Connection, warehouse: Path, sql: str) -> list[str]:
    """Put views over all dates in front of the newest date's tables. Returns the files that they read."""
    wanted = [table for table in PER_USER_TABLES if table in sql.lower()]
    runs = current_runs(connection, Runs(warehouse).all()) if wanted else []
    files: list[str] = []
    for table in wanted:
        if queries := list(filter(None, (per_user_query(table, run) for run in runs))):
            connection.execute(f"set max_expression_depth = {1000 + 10 * len(queries)}")
            connection.execute(
                f"create temp view {table} as " + " union all ".join(f"({own})" for own in queries)
            )
            files += [str(file) for run in runs for file in run.per_user_files(PER_USER_TABLES[table])]
    return files


def _confine(connection: Connection, files: list[str], spill: str) -> None:
    """A large sort spills outside the working directory, which may be the warehouse or read-only."""
    connection.execute("set temp_directory = ?", [spill])
    connection.execute("set allowed_paths = ?::varchar[]", [[*files, *map(glob.escape, files)]])
    connection.execute("set enable_external_access = false; set lock_configuration = true")
