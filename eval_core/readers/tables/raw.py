"""An input's rows under its own column names, before any column has a role."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

import polars as pl

from eval_core.readers.parsing.dialect import Standard
from eval_core.readers.sources.file import unused_path

KEEP = "nightrank.keep"  # false for empty rows and for those that `where` leaves out
ORIGIN = "nightrank.origin"  # a row's number in its raw table
POSITION = "nightrank.position"  # from 1, an item's place in a list that was given in order


class Scratch(ExitStack):
    """A temporary folder that is made on first use and removed on exit."""

    @cached_property
    def folder(self) -> Path:
        return Path(self.enter_context(TemporaryDirectory(prefix="nightrank-")))

    def saved(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Compute rows once, into a file in the folder, and return a scan of it."""
        path = unused_path(self.folder)
        rows.sink_parquet(path, compression="lz4")
        return pl.scan_parquet(path, glob=False, hive_partitioning=False)


@dataclass(frozen=True)
class Part:
    """One file or frame."""

    name: str
    rows: pl.LazyFrame
    place: Callable[[int], str]  # the file and line of a row, counted from 0
    standard: Standard | None = None

    @classmethod
    def with_numbered_rows(cls, name: str, rows: pl.LazyFrame) -> "Part":
        return cls(name, rows, lambda row: f"{name}, row {row + 1}")


@dataclass(frozen=True)
class RawTable:
    """All parts of an input, end to end."""

    name: str
    parts: Sequence[Part]
    rows: pl.LazyFrame
    frame: pl.DataFrame | None = None  # the same rows, if they are in memory

    @classmethod
    def of_frame(cls, name: str, frame: pl.DataFrame, place: Callable[[int], str]) -> "RawTable":
        rows = frame.lazy()
        return cls(name, [Part(name, rows, place)], rows, frame)

    @property
    def standard(self) -> Standard | None:
        standards = {part.standard for part in self.parts}
        return standards.pop() if len(standards) == 1 else None

    @cached_property
    def schema(self) -> pl.Schema:
        return self.rows.collect_schema() if self.frame is None else self.frame.schema

    @cached_property
    def fields(self) -> Mapping[str, pl.Expr]:
        """The columns, with the fields of each struct in its place, as in Amazon Personalize's output."""
        fields = {}
        # Counted from the end, a column keeps its index when ORIGIN is put in front.
        for index, (name, dtype) in enumerate(self.schema.items(), -len(self.schema)):
            if isinstance(dtype, pl.Struct):
                for inner in (field.name for field in dtype.fields):
                    is_taken = inner in self.schema or inner in fields
                    fields[f"{name}.{inner}" if is_taken else inner] = pl.nth(index).struct.field(inner)
            elif name != KEEP:
                # polars takes * and ^...$ for patterns wherever a column is named.
                fields[f"'{name}'" if re.fullmatch(r"\*|\^.*\$", name) else name] = pl.nth(index)
        return fields

    @cached_property
    def kept(self) -> pl.LazyFrame:
        """The `fields` and ORIGIN of the rows that count."""
        rows = self.rows.with_row_index(ORIGIN)
        if KEEP in self.schema:
            rows = rows.filter(KEEP)
        return rows.select(ORIGIN, *(cell.alias(name) for name, cell in self.fields.items()))

    def place(self, row: int) -> str:
        return place_among(self.parts, row)


class Placed(Protocol):
    """Rows that can say where each of them is in its input."""

    @property
    def rows(self) -> pl.LazyFrame: ...

    @property
    def place(self) -> Callable[[int], str]: ...


def place_among(parts: Sequence[Placed], row: int) -> str:
    """Return where a row of several concatenated parts or tables is in its own input."""
    for part in parts[:-1]:
        height = part.rows.select(pl.len()).collect().item()
        if row < height:
            return part.place(row)
        row -= height
    return parts[-1].place(row)
