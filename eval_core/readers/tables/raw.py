"""An input's rows under its own column names, before any column has a role."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import polars as pl

KEEP = "nightrank.keep"  # false for empty rows and for those that `where` leaves out
ORIGIN = "nightrank.origin"  # a row's number in its source


class Scratch(ExitStack):
    """A temporary folder that is made on first use and removed on exit."""

    @cached_property
    def folder(self) -> Path:
        return Path(self.enter_context(TemporaryDirectory(prefix="nightrank-")))


@dataclass(frozen=True)
class Part:
    """One file or frame."""

    name: str
    rows: pl.LazyFrame
    place: Callable[[int], str]  # the file and line of a row, counted from 0
    trec: Literal["run", "qrels"] | None = None


@dataclass(frozen=True)
class RawTable:
    """All parts of an input, end to end."""

    name: str
    parts: Sequence[Part]
    rows: pl.LazyFrame
    frame: pl.DataFrame | None = None  # the same rows, if they are in memory

    @property
    def trec(self) -> Literal["run", "qrels"] | None:
        forms = {part.trec for part in self.parts}
        return forms.pop() if len(forms) == 1 else None

    @cached_property
    def schema(self) -> pl.Schema:
        return self.rows.collect_schema() if self.frame is None else self.frame.schema

    @cached_property
    def fields(self) -> dict[str, pl.Expr]:
        """The columns, with the fields of each struct in its place, as in Amazon Personalize's output."""
        fields = {}
        for index, (name, dtype) in enumerate(self.schema.items(), -len(self.schema)):
            if isinstance(dtype, pl.Struct):
                for inner in (field.name for field in dtype.fields):
                    taken = inner in self.schema or inner in fields
                    fields[f"{name}.{inner}" if taken else inner] = pl.col(name).struct.field(inner)
            elif name != KEEP:
                # polars takes * and ^...$ for patterns wherever a column is named.
                fields[f"'{name}'" if re.fullmatch(r"\*|\^.*\$", name) else name] = pl.nth(index)
        return fields

    @cached_property
    def kept(self) -> pl.LazyFrame:
        """The `fields` and ORIGIN of the rows that count."""
        rows = self.rows.with_row_index(ORIGIN)
        rows = rows.filter(KEEP) if KEEP in self.schema else rows
        return rows.select(ORIGIN, *(cell.alias(name) for name, cell in self.fields.items()))

    def place(self, row: int) -> str:
        return place_among(self.parts, row)


def place_among(parts: Sequence[Any], row: int) -> str:
    """Return where a row of several concatenated parts or tables is in its own source."""
    for part in parts[:-1]:
        if row < (height := part.rows.select(pl.len()).collect().item()):
            return str(part.place(row))
        row -= height
    return str(parts[-1].place(row))
