"""Run a query through ADBC or SQLAlchemy, and stream its rows into Parquet. Nothing is ever committed."""

import datetime as dt
import re
from contextlib import closing, suppress
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from eval_core.errors import InputError
from eval_core.readers.sources.connections import needing
from eval_core.readers.sources.fetched import write_batches

Bounds = tuple[dt.date, dt.date]  # for {start} and {end}
_BOUND = re.compile(r"'?\{(start|end)\}'?")
_BATCH_ROWS = 100_000


class Driver(Protocol):
    def write(self, query: str, bounds: Bounds | None, target: Path) -> None: ...

    def close(self) -> None: ...


def open_driver(url: str, name: str) -> Driver:
    """Open postgresql:// and adbc+DRIVER:// through ADBC, and any other URL through SQLAlchemy."""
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

    def write(self, query: str, bounds: Bounds | None, target: Path) -> None:
        import pyarrow as pa

        with closing(self._connection.cursor()) as cursor:
            self._execute(cursor, query, bounds)
            reader = cursor.fetch_record_batch()
            no_rows = pa.record_batch(
                [pa.nulls(0, field.type) for field in reader.schema], schema=reader.schema
            )
            write_batches(target, self._plain(no_rows).schema, map(self._plain, reader))
        self._connection.rollback()

    def close(self) -> None:
        self._connection.close()

    def _execute(self, cursor: Any, query: str, bounds: Bounds | None) -> None:
        values = [bounds[name == "end"] for name in _BOUND.findall(query)] if bounds else None
        cursor.execute(_BOUND.sub("?", query) if bounds else query, values)

    def _plain(self, batch: Any) -> Any:
        return batch


class _Postgres(_Adbc):
    def _execute(self, cursor: Any, query: str, bounds: Bounds | None) -> None:
        cursor.executescript("set transaction read only; set local timezone = 'UTC'")
        if bounds:
            # The driver streams only a query without parameters, so they are bound to settings that it reads.
            settings = "select set_config('nightrank.start', $1, true), set_config('nightrank.end', $2, true)"
            cursor.execute(settings, list(map(str, bounds)))
            cursor.fetchall()
            query = _BOUND.sub(r"current_setting('nightrank.\1')::date", query)
        cursor.execute(query)

    def _plain(self, batch: Any) -> Any:
        """Return the batch with char(n) unpadded, the driver's own types unwrapped, and intervals left empty."""
        import pyarrow as pa
        from pyarrow.compute import utf8_rtrim

        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        if len(columns) < batch.num_columns:
            raise InputError("`query` gives two columns one name. Rename one of them.")
        for field in batch.schema:
            column = columns[field.name]
            if (field.metadata or {}).get(b"POSTGRESQL:type") == b"bpchar":
                columns[field.name] = utf8_rtrim(column, " ")
            elif pa.types.is_interval(field.type):  # Parquet has no such type
                columns[field.name] = pa.nulls(len(column), pa.string())
            elif isinstance(field.type, pa.OpaqueType):
                columns[field.name] = column.storage
        return pa.record_batch(columns)


class _SqlAlchemy:
    def __init__(self, url: str) -> None:
        from sqlalchemy import NullPool, create_engine

        self._connection = create_engine(url, poolclass=NullPool).connect()

    def write(self, query: str, bounds: Bounds | None, target: Path) -> None:
        from sqlalchemy import Date, bindparam, text

        statement = text(
            _BOUND.sub(r":\1", query.replace(":", r"\:")) if bounds else query.replace(":", r"\:")
        )
        if bounds:
            statement = statement.bindparams(
                bindparam("start", bounds[0], Date), bindparam("end", bounds[1], Date)
            )
        result = self._connection.execution_options(yield_per=_BATCH_ROWS).execute(statement)
        names, files = list(result.keys()), []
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
    """Return the values with their own type if they share one that polars knows, and else as text."""
    with suppress(TypeError, OverflowError, pl.exceptions.PolarsError):
        if (series := pl.Series(name, values)).dtype != pl.Object:
            return series
    return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)
