"""Convert text files, filters and queries to temporary Parquet with DuckDB, keeping the order of rows."""

from contextlib import closing

import polars as pl

from eval_core.common.sqlfiles import connect, identifier, literal
from eval_core.errors import InputError
from eval_core.readers.file_options import FileOptions
from eval_core.readers.parsing.conditions import condition
from eval_core.readers.parsing.delimited import DelimitedScan
from eval_core.readers.parsing.opening import EmptyFileError, open_scan, scratch_connection
from eval_core.readers.parsing.scans import Scan, int96_columns, parquet_reader
from eval_core.readers.parsing.times import time_reading
from eval_core.readers.sources.file import File, unused_path
from eval_core.readers.tables.raw import KEEP, ORIGIN, Part, RawTable, Scratch


def staged_parts(files: list[File], options: FileOptions, scratch: Scratch) -> list[Part]:
    """Return a part for each file that is not empty."""
    parts = []
    empty_files = []
    with closing(scratch_connection(scratch.folder)) as connection:
        for file in files:
            try:
                with open_scan(connection, file, options, scratch.folder) as scan:
                    parts.append(_staged_part(scan, options, scratch))
            except EmptyFileError as error:
                empty_files.append(error)
    if not parts:
        raise InputError(str(empty_files[0]))
    return parts


def has_int96(files: list[File]) -> bool:
    with closing(connect()) as connection:
        return any(int96_columns(connection, file.location) for file in files)


def utc_times(
    raw: RawTable, cells: pl.LazyFrame, time_format: str | None, zone: str, scratch: Scratch
) -> pl.LazyFrame:
    """Return the last column of `cells`, which also has ORIGIN, as UTC times. What is no time becomes null."""
    copy = unused_path(scratch.folder)
    cells.sink_parquet(copy)
    with closing(scratch_connection(scratch.folder)) as connection:
        scan = Scan(connection, raw.name, parquet_reader(copy))
        column = list(scan.columns)[-1]
        reading = time_reading(scan, column, time_format, zone)
        if not reading.infers_order or len(raw.parts) == 1:
            return _staged(scan, f"{reading.sql} as time", scratch)
        # One file's order of day and month says nothing about another's.
        times = []
        end = 0
        for part in raw.parts:
            start = end
            end += part.rows.select(pl.len()).collect().item()
            rows = f"(from {scan.reader} where {identifier(ORIGIN)} between {start} and {end - 1})"
            part_scan = Scan(connection, part.name, rows)
            part_reading = time_reading(part_scan, column, time_format, zone)
            times.append(_staged(part_scan, f"{part_reading.sql} as time", scratch))
        return pl.concat(times)


def _staged_part(scan: Scan, options: FileOptions, scratch: Scratch) -> Part:
    cells = [f"{scan.cell(column)} as {identifier(column)}" for column in scan.columns]
    keep = f"not ({scan.is_filler()}) and {condition(scan, options.where, options.decimal, {})}"
    rows = _staged(scan, f"{', '.join(cells)}, {keep} as {identifier(KEEP)}", scratch)
    scan.refuse_malformed()
    standard = scan.dialect.standard if isinstance(scan, DelimitedScan) else None
    return Part(scan.name, rows, scan.place, standard)


def _staged(scan: Scan, columns: str, scratch: Scratch) -> pl.LazyFrame:
    copy = unused_path(scratch.folder)
    query = f"select {columns} from {scan.rows(noting_malformed=True)}"
    scan.connection.execute(f"copy ({query}) to {literal(copy)} (format parquet)")
    return pl.scan_parquet(copy, glob=False, hive_partitioning=False)
