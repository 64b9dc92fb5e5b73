"""Open files and frames as a `RawTable`. polars reads Parquet and Arrow itself, and DuckDB reads the rest."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from eval_core.errors import InputError, first_line
from eval_core.hiding import redact
from eval_core.readers.file_options import FileOptions
from eval_core.readers.sources.arrow_files import with_arrow_as_parquet
from eval_core.readers.sources.file import File, damaged, unused_path
from eval_core.readers.sources.paths import require_files
from eval_core.readers.tables.frames import as_frame
from eval_core.readers.tables.layouts import LAYOUTS, Kind
from eval_core.readers.tables.raw import Part, RawTable, Scratch


def read_raw(
    source: object,
    kind: Kind,
    name: str,
    options: FileOptions,
    needed: Callable[[list[str]], list[str]],
    scratch: Scratch,
) -> RawTable:
    """Open a path or a frame. `needed` picks the columns of a pandas frame that are worth converting."""
    if isinstance(source, RawTable):
        return source
    if isinstance(source, str | Path):
        files = require_files(str(source), query=options.query)
        return _read_files(redact(str(source)), files, kind, options, scratch)
    uses_sql = bool(options.where or options.query)
    frame = _with_offsets_as_utc(as_frame(source, kind, name, list if uses_sql else needed))
    if uses_sql:
        copy = unused_path(scratch.folder)
        frame.lazy().sink_parquet(copy)
        return _read_files(name, [File(name, str(copy))], kind, options, scratch)
    rows = frame.lazy()
    return RawTable(
        name, [Part.with_numbered_rows(name, rows)], rows, frame if isinstance(frame, pl.DataFrame) else None
    )


def _read_files(name: str, files: list[File], kind: Kind, options: FileOptions, scratch: Scratch) -> RawTable:
    files = [with_arrow_as_parquet(file.unpacked(scratch.folder), scratch.folder) for file in files]
    parts = []
    if not options.where and not options.query and all(file.head(4) == b"PAR1" for file in files):
        parts = [_parquet_part(file) for file in files]
    if not parts or ("time" in LAYOUTS[kind].roles and _has_int96(files, parts)):
        from eval_core.readers.tables.with_duckdb import staged_parts  # DuckDB is slow to import

        parts = staged_parts(files, options, scratch)
    if len(parts) == 1:
        return RawTable(name, parts, parts[0].rows)
    try:
        rows = pl.concat([part.rows for part in parts], how="diagonal_relaxed")
        rows.collect_schema()
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{name}: its files have columns of incompatible types ({first_line(error)}). Give every file the "
            "same types."
        ) from error
    return RawTable(name, parts, rows)


def _has_int96(files: list[File], parts: list[Part]) -> bool:
    """Return whether a file has Spark's INT96 times. They are in UTC, but polars reads them as naive."""
    dtypes = (dtype for part in parts for dtype in part.rows.collect_schema().dtypes())
    if not any(isinstance(dtype, pl.Datetime) and not dtype.time_zone for dtype in dtypes):
        return False
    from eval_core.readers.tables.with_duckdb import has_int96

    return has_int96(files)


def _with_offsets_as_utc(rows: pl.DataFrame | pl.LazyFrame) -> pl.DataFrame | pl.LazyFrame:
    """Return the same moments in UTC where a column's zone is an offset, in which polars cannot write times."""
    in_utc = [
        pl.nth(index).cast(pl.Datetime(dtype.time_unit, "UTC"))
        for index, dtype in enumerate(rows.collect_schema().dtypes())
        if isinstance(dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-"))
    ]
    return rows.with_columns(in_utc) if in_utc else rows


def _parquet_part(file: File) -> Part:
    rows = pl.scan_parquet(file.location, glob=False, hive_partitioning=False)
    try:
        schema = rows.collect_schema()
    except pl.exceptions.PolarsError as error:
        raise damaged(file.name, error) from error
    rows = _with_offsets_as_utc(rows).lazy()
    constants = [
        pl.lit(value, pl.String).alias(key) for key, value in file.partitions.items() if key not in schema
    ]
    return Part.with_numbered_rows(file.name, rows.with_columns(constants) if constants else rows)
