"""Run a query through ADBC or SQLAlchemy, and stream its rows into Parquet. Nothing is ever committed."""

from contextlib import closing, suppress
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any, Protocol

import polars as pl

from eval_core.errors import InputError
from eval_core.readers.sources.bounds import Bounds, with_bounds
from eval_core.readers.sources.connections import needing
from eval_core.readers.sources.database_files import database_file
from eval_core.readers.sources.fetched import write_batches

_BATCH_ROWS = 100_000
_DIALECT_IMPORT = Lock()


class Driver(Protocol):
    """One connection to a database."""

    def write(self, query: str, bounds: Bounds, target: Path) -> None: ...

    def close(self) -> None: ...


def open_driver(url: str, name: str) -> Driver:
    """Open postgresql:// and adbc+DRIVER:// through ADBC, and any other URL through SQLAlchemy."""
    file = database_file(url)
    if file and not file.is_file():  # Its driver would create it.
        raise InputError(f"{name}: there is no file {file}. Check the path.")
    scheme, _, rest = url.partition("://")
    if scheme in ("postgres", "postgresql"):
        return _Postgres(connect_postgres(url, name))
    try:
        if scheme.startswith("adbc+"):
            import_module("pyarrow")
            return _Adbc(import_module(f"adbc_driver_{scheme.removeprefix('adbc+')}.dbapi").connect(rest))
        return _SqlAlchemy(url)
    except ImportError as error:
        raise InputError(f"{name} needs the module {error.name}. Install its package with pip.") from None


def connect_postgres(url: str, name: str) -> Any:
    with needing("postgres", name):
        import_module("pyarrow")
        from adbc_driver_postgresql import dbapi

    return dbapi.connect(url)


class _Adbc:
    def __init__(self, connection: Any) -> None:
        self._connection = connection

    def write(self, query: str, bounds: Bounds, target: Path) -> None:
        import pyarrow as pa

        with closing(self._connection.cursor()) as cursor:
            self._execute(cursor, query, bounds)
            reader = cursor.fetch_record_batch()
            no_rows = pa.record_batch(
                [pa.nulls(0, field.type) for field in reader.schema], schema=reader.schema
            )
            write_batches(target, self._converted(no_rows).schema, map(self._converted, reader))
        self._connection.rollback()

    def close(self) -> None:
        self._connection.close()

    def _execute(self, cursor: Any, query: str, bounds: Bounds) -> None:
        query, names = with_bounds(query, bounds, lambda _: "?")
        cursor.execute(query, [bounds[name] for name in names] or None)

    def _converted(self, batch: Any) -> Any:
        return batch


class _Postgres(_Adbc):
    def _execute(self, cursor: Any, query: str, bounds: Bounds) -> None:
        from eval_core.readers.sources.postgres_types import with_readable_types  # needs pyarrow

        cursor.execute("set transaction read only")
        cursor.execute("set local timezone = 'UTC'")
        # The driver streams only a query without parameters, so they are bound to settings that it reads.
        for name, day in bounds.items():
            cursor.execute("select set_config($1, $2, true)", [f"nightrank.{name}", str(day)])
            cursor.fetchall()
        query, _ = with_bounds(query, bounds, lambda name: f"current_setting('nightrank.{name}')::date")
        cursor.execute(with_readable_types(query, cursor.adbc_execute_schema(query)))

    def _converted(self, batch: Any) -> Any:
        from eval_core.readers.sources.postgres_types import unwrapped

        return unwrapped(batch)


class _SqlAlchemy:
    def __init__(self, url: str) -> None:
        with _DIALECT_IMPORT:  # Another thread could otherwise meet a dialect that is half imported.
            from sqlalchemy import NullPool, create_engine

            engine = create_engine(url, poolclass=NullPool)
        self._connection = engine.connect()

    def write(self, query: str, bounds: Bounds, target: Path) -> None:
        from sqlalchemy import Date, bindparam, text

        query, bound = with_bounds(query.replace(":", r"\:"), bounds, lambda name: f":{name}")
        statement = text(query).bindparams(*(bindparam(name, bounds[name], Date) for name in set(bound)))
        result = self._connection.execution_options(yield_per=_BATCH_ROWS).execute(statement)
        names = list(result.keys())
        files = []
        for number, rows in enumerate(result.partitions()):
            cells = zip(names, zip(*rows, strict=True), strict=True)
            files.append(target.with_suffix(f".{number}"))
            pl.DataFrame([_series(name, values) for name, values in cells]).write_parquet(files[-1])
        self._connection.rollback()
        # Each batch has the types of its own values.
        batches = [pl.scan_parquet(file, glob=False) for file in files]
        empty = pl.LazyFrame(schema=dict.fromkeys(names, pl.String))
        pl.concat(batches or [empty], how="vertical_relaxed").sink_parquet(target, compression="lz4")
        for file in files:
            file.unlink()

    def close(self) -> None:
        self._connection.close()


def _series(name: str, values: tuple[Any, ...]) -> pl.Series:
    """Return the values in the type that they share, if polars knows it, and else as text."""
    with suppress(TypeError, OverflowError, pl.exceptions.PolarsError):
        series = pl.Series(name, values)
        if series.dtype != pl.Object:
            return series
    return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)
