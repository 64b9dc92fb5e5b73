"""Frames and files become one lazy frame of the source's own columns, whose rows can be placed."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from eval_core.errors import InputError
from eval_core.readers.options import FileOptions
from eval_core.readers.sources.files import File, is_remote, require_files, unused_path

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
        for part in self.parts[:-1]:
            if row < (height := part.rows.select(pl.len()).collect().item()):
                return part.place(row)
            row -= height
        return self.parts[-1].place(row)


def read_source(
    source: object,
    name: str,
    options: FileOptions,
    needed: Callable[[list[str]], list[str]],
    scratch: Scratch,
) -> Source:
    """`needed` picks from a frame's column names those that are worth converting."""
    if isinstance(source, str | Path):
        return _read_files(str(source), require_files(str(source)), options, scratch)
    uses_sql = bool(options.where or options.query)
    frame = _as_polars(source, name, list if uses_sql else needed)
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


def _as_polars(
    source: Any, name: str, needed: Callable[[list[str]], list[str]]
) -> pl.DataFrame | pl.LazyFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return _from_pandas(source, name, needed)
    if hasattr(source, "__arrow_c_stream__"):
        return pl.DataFrame(source)
    raise InputError(
        f"{name}: a {type(source).__name__} is not a table. Pass a path, or a polars, pandas or Arrow frame."
    )


def _from_pandas(frame: Any, name: str, needed: Callable[[list[str]], list[str]]) -> pl.DataFrame:
    if levels := [level for level in frame.index.names if level is not None and level not in frame.columns]:
        frame = frame.reset_index(levels)
    names = [str(label) for label in frame.columns]
    if len(set(names)) < len(names):
        raise InputError(f"{name}: two columns have the same name. Rename or drop one.")
    return pl.DataFrame({column: _series(frame.iloc[:, names.index(column)]) for column in needed(names)})


def _series(column: Any) -> pl.Series:
    if column.dtype.kind in "iufb" and not hasattr(column.dtype, "na_value"):
        return pl.Series(column.to_numpy())
    if find_spec("pyarrow"):
        # Arrow refuses a column of objects that mixes numbers and text.
        with suppress(TypeError, ValueError, OverflowError):
            return pl.Series(pl.from_pandas(column))
    return pl.Series(column.astype(object).where(column.notna(), None).tolist(), strict=False)
