"""Rows that have their roles but not yet their types. Each knows its source row, for error messages."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from eval_core.errors import InputError
from eval_core.readers.tables.raw import ORIGIN, RawTable


@dataclass(frozen=True)
class Draft:
    source: RawTable
    rows: pl.LazyFrame  # ORIGIN, and a column per role
    names: dict[str, str]  # role → the source's name for it

    def with_rows(self, rows: pl.LazyFrame) -> "Draft":
        return replace(self, rows=rows)

    def dtype(self, role: str) -> pl.DataType:
        return self.rows.collect_schema()[role]

    def measure(self, *aggregates: pl.Expr) -> tuple[Any, ...]:
        named = {str(index): aggregate for index, aggregate in enumerate(aggregates)}
        return self.rows.select(**named).collect(engine="streaming").row(0)

    def first(self, value: pl.Expr, count: int) -> list[Any]:
        """Return the first values that are not null."""
        return (
            self.rows.select(value).drop_nulls().head(count).collect(engine="streaming").to_series().to_list()
        )

    def refuse_any(self, bad: pl.Expr, role: str, cause: str | Callable[[Any], str]) -> None:
        """Raise for the first bad row. The cause may be a function of the row's value in that role."""
        for origin, value in (
            self.rows.filter(bad).select(ORIGIN, value=role).head(1).collect(engine="streaming").rows()
        ):
            raise InputError(
                f"{self.source.place(origin)}: {cause if isinstance(cause, str) else cause(value)}"
            )
