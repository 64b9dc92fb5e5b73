"""Frames and files become one lazy frame of the source's own columns, whose rows can be placed."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from eval_core.errors import InputError
from eval_core.readers.options import FileOptions
from eval_core.readers.sources.files import File, is_remote, require_files, unused_path
from eval_core.readers.tables.frames import as_frame
from eval_core.readers.tables.kinds import Kind

KEEP = "nightrank.keep"  # false for empty rows and for those that `where` leaves out


class Scratch(ExitStack):
    """A temporary folder that is made on first use, and whatever else must be closed with it."""

    @cached_property
    def folder(self) -> Path:
        return Path(self.enter_context(TemporaryDirectory(prefix="nightrank-")))


@dataclass(frozen=True)
class Part:
    name: str
    rows: pl.LazyFrame
    place: Callable[[int], str]
    is_text: bool = False
    is_trec: bool = False


@dataclass(frozen=True)
class Source:
    name: str
    parts: Sequence[Part]
    rows: pl.LazyFrame
    frame: pl.DataFrame | None = None

    @property
    def is_text(self) -> bool:
        return any(part.is_text for part in self.parts)

    @property
    def is_trec(self) -> bool:
        return all(part.is_trec for part in self.parts)

    def place(self, row: int) -> str:
        return place_among(self.parts, row)


def place_among(parts: Sequence[Any], row: int) -> str:
    """Return where a row of several concatenated parts or tables is in its own source."""
    for part in parts[:-1]:
        if row < (height := part.rows.select(pl.len()).collect().item()):
            return str(part.place(row))
        row -= height
    return str(parts[-1].place(row))


def read_source(
    source: object,
    kind: Kind,
    name: str,
    options: FileOptions,
    needed: Callable[[list[str]], list[str]],
    scratch: Scratch,
) -> Source:
    """`needed` picks from a frame's column names those that are worth converting."""
    if isinstance(source, str | Path):
        return _read_files(str(source), require_files(str(source)), options, scratch)
    uses_sql = bool(options.where or options.query)
    frame = as_frame(source, kind, name, list if uses_sql else needed)
    if uses_sql:
        frame.lazy().sink_parquet(copy := unused_path(scratch.folder))
        return _read_files(name, [File(name, str(copy))], options, scratch)
    rows = frame.lazy()
    return Source(name, [_typed_part(name, rows)], rows, frame if isinstance(frame, pl.DataFrame) else None)


def _typed_part(name: str, rows: pl.LazyFrame) -> Part:
    return Part(name, rows, lambda row: f"{name}, row {row + 1}")


def _read_files(name: str, files: list[File], options: FileOptions, scratch: Scratch) -> Source:
    if not options.where and not options.query and all(file.head(4) == b"PAR1" for file in files):
        parts = [_parquet_part(file, scratch) for file in files]
    else:
        from eval_core.readers.tables.staging import staged_parts

        parts = staged_parts(files, options, scratch)
    if len(parts) == 1:
        return Source(name, parts, parts[0].rows)
    try:
        rows = pl.concat([part.rows for part in parts], how="diagonal_relaxed")
        rows.collect_schema()
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{name}: its files differ in form ({cause}). Name files of one form.") from error
    return Source(name, parts, rows)


def _parquet_part(file: File, scratch: Scratch) -> Part:
    local = file.unpacked(scratch.folder) if is_remote(file.location) else file
    rows = pl.scan_parquet(local.location, glob=False, hive_partitioning=False)
    try:
        own = rows.collect_schema()
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"{file.name}: the file is cut short or damaged ({error}). Export it again."
        ) from error
    constants = [pl.lit(value).alias(key) for key, value in file.partitions.items() if key not in own]
    return _typed_part(file.name, rows.with_columns(constants) if constants else rows)
