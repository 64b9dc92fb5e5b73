"""DuckDB connections, and the statements under sql/."""

import glob
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from pathlib import Path

import duckdb
import polars as pl

Connection = duckdb.DuckDBPyConnection


def connect(database: Path | str = ":memory:", *, read_only: bool = False, **settings: str) -> Connection:
    """Return a connection that downloads nothing, prints nothing and ignores the machine's time zone."""
    config = {"autoinstall_known_extensions": "false", "storage_compatibility_version": "v1.4.0", **settings}
    connection = duckdb.connect(database, read_only=read_only, config={**config})
    connection.execute("set global TimeZone = 'UTC'; set enable_progress_bar = false")
    return connection


@cache
def _read(name: str) -> str:
    return (files("eval_core") / "sql" / f"{name}.sql").read_text(encoding="utf-8")


def statement(name: str, **fragments: str) -> str:
    """Return the text of sql/NAME.sql. Values go in as parameters; only SQL itself fills a `{fragment}`."""
    return _read(name).format(**fragments) if fragments else _read(name)


def fetch(connection: Connection, query: str, parameters: object = None) -> pl.DataFrame:
    return pl.DataFrame(connection.sql(query, params=parameters))


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str | Path) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def exact_path(path: Path | str) -> str:
    """Return a path as SQL that DuckDB does not take for a glob."""
    return literal(glob.escape(str(path)))


def parquet_files(paths: Iterable[Path]) -> str:
    """Return SQL that reads exactly these files, whatever characters their paths hold."""
    names = ", ".join(map(exact_path, paths))
    return f"read_parquet([{names}], hive_partitioning = false, union_by_name = true)"
