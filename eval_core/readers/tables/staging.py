"""What polars cannot be trusted to read goes through DuckDB into temporary Parquet, row for row."""

from contextlib import closing

import polars as pl

from eval_core.common.sqlfiles import identifier, literal
from eval_core.errors import InputError
from eval_core.readers.options import FileOptions
from eval_core.readers.parsing import trec
from eval_core.readers.parsing.conditions import condition
from eval_core.readers.parsing.delimited import DelimitedScan
from eval_core.readers.parsing.jsonfiles import JsonScan
from eval_core.readers.parsing.opening import EmptyFileError, open_scan, scratch_connection
from eval_core.readers.parsing.scans import Scan, parquet_reader
from eval_core.readers.parsing.times import time_reading
from eval_core.readers.sources.files import File, unused_path
from eval_core.readers.tables.raw import KEEP, Part, Scratch


def staged_parts(files: list[File], options: FileOptions, scratch: Scratch) -> list[Part]:
    parts, empty = [], []
    with closing(scratch_connection(scratch.folder)) as connection:
        for file in files:
            try:
                with open_scan(connection, file, options, scratch.folder) as scan:
                    parts.append(_staged_part(scan, options, scratch))
            except EmptyFileError as error:
                empty.append(error)
    if not parts:
        raise InputError(str(empty[0]))
    return parts


def utc_times(name: str, cells: pl.LazyFrame, given: str | None, zone: str, scratch: Scratch) -> pl.LazyFrame:
    """A frame's only column as UTC times, with null for whatever is no time."""
    cells.sink_parquet(copy := unused_path(scratch.folder))
    with closing(scratch_connection(scratch.folder)) as connection:
        scan = Scan(connection, name, parquet_reader(copy))
        [column] = scan.columns
        return _staged(scan, f"{time_reading(scan, column, given, zone).sql} as time", scratch)


def _staged_part(scan: Scan, options: FileOptions, scratch: Scratch) -> Part:
    cells = [f"{scan.cell(column)} as {identifier(column)}" for column in scan.columns]
    keep = f"not ({scan.is_filler()}) and {condition(scan, options.where, options.decimal, {})}"
    rows = _staged(scan, f"{', '.join(cells)}, {keep} as {identifier(KEEP)}", scratch)
    scan.refuse_malformed()
    is_trec = isinstance(scan, DelimitedScan) and scan.dialect in (trec.RUN, trec.QRELS)
    return Part(scan.name, rows, scan.place, scan.is_delimited or isinstance(scan, JsonScan), is_trec)


def _staged(scan: Scan, columns: str, scratch: Scratch) -> pl.LazyFrame:
    copy = unused_path(scratch.folder)
    query = f"select {columns} from {scan.rows(noting_malformed=True)}"
    scan.connection.execute(f"copy ({query}) to {literal(copy)} (format parquet)")
    return pl.scan_parquet(copy, glob=False, hive_partitioning=False)
