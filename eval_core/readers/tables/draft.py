"""Rows on their way from a raw table to a table. Each knows its raw row, for error messages."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from eval_core.errors import InputError
from eval_core.readers.possible_grades import HEAD_ROWS, Cells
from eval_core.readers.tables.layouts import KEYS, Kind
from eval_core.readers.tables.raw import KEEP, ORIGIN, RawTable


def unused(name: str) -> str:
    """Return what a draft calls a column without a role, whose own name may be that of a role."""
    return f"nightrank.unused.{name}"


@dataclass(frozen=True)
class Draft:
    """A column per role, and the unused columns that may be rivals to them.

    A step that finds nothing to change returns the draft as it is, so that tidy rows are never copied.
    """

    raw: RawTable
    kind: Kind
    names: dict[str, str]  # by role, the input's own name of the column
    declared: Collection[str]  # the roles that the user named or waived
    unused_names: Collection[str]
    listed_names: Collection[str] = ()  # the unused columns that had a value for each item in a cell
    passed_over: str | None = None  # the unused rank beside the score, or the unused score beside the rank
    roles_with_gaps: Collection[str] = ()  # those in which some rows may have no id
    has_places: bool = False  # whether each row notes its place among its list's scores
    counts: Mapping[str, int] = field(default_factory=dict)  # of what was dropped
    changed_rows: pl.LazyFrame | None = None
    is_costly: bool = False  # whether its rows are worth storing, as each reading would convert them again

    @cached_property
    def rows(self) -> pl.LazyFrame:
        """ORIGIN, a column per role, and the unused columns."""
        if self.changed_rows is not None:
            return self.changed_rows
        others = {unused(name): name for name in self.unused_names}
        return self.raw.kept.select(ORIGIN, **self.names, **others)

    @cached_property
    def untraced(self) -> pl.LazyFrame:
        """The rows without ORIGIN, which would keep a Parquet file's footer from answering a filter."""
        if not self.is_unchanged:
            return self.rows.drop(ORIGIN)
        others = {unused(name): self.raw.fields[name] for name in self.unused_names}
        return self.raw.rows.select(**self.names, **others)

    @cached_property
    def is_unchanged(self) -> bool:
        """Whether each role's column is a whole column of the raw table."""
        is_flat = all(name in self.raw.schema for name in self.names.values())
        return self.changed_rows is None and is_flat and KEEP not in self.raw.schema

    @property
    def keys(self) -> list[str]:
        return [role for role in KEYS if role in self.names]

    def with_rows(self, rows: pl.LazyFrame, *, is_costly: bool = True) -> "Draft":
        return replace(self, changed_rows=rows, is_costly=is_costly or self.is_costly)

    def without_role(self, role: str) -> "Draft":
        return replace(self, names={other: name for other, name in self.names.items() if other != role})

    def with_ids_missing_in(self, *roles: str) -> "Draft":
        return replace(self, roles_with_gaps=list(dict.fromkeys([*self.roles_with_gaps, *roles])))

    def counting(self, name: str, count: int) -> "Draft":
        return replace(self, counts={**self.counts, name: count})

    def dtype(self, column: str) -> pl.DataType:
        if self.is_unchanged and column in self.names:
            return self.raw.schema[self.names[column]]
        return self._schema[column]

    def in_memory(self, role: str) -> pl.Series | None:
        """Return a role's column if it is at hand. For a small frame that is much quicker than a query."""
        if self.raw.frame is None or not self.is_unchanged:
            return None
        return self.raw.frame.get_column(self.names[role])

    def measure(self, *aggregates: pl.Expr) -> tuple[Any, ...]:
        named = {str(index): aggregate for index, aggregate in enumerate(aggregates)}
        return self.untraced.select(**named).collect(engine="streaming").row(0)

    def first(self, value: pl.Expr, count: int) -> list[Any]:
        """Return the first values that are not null."""
        values = self.untraced.select(value).drop_nulls().head(count)
        return values.collect(engine="streaming").to_series().to_list()

    def first_cells(self, name: str) -> Cells:
        """Return the first cells of an unused column, as text."""
        return self.head[unused(name)].cast(pl.String).to_list()

    def has_row(self, condition: pl.Expr) -> bool:
        """Return whether a row meets the condition. A Parquet file's footer can often tell."""
        matches = self.untraced.filter(condition).select(condition.meta.root_names()[0]).head(1)
        return not matches.collect(engine="streaming").is_empty()

    def place(self, row: int) -> str:
        """Return where a row, counted from 0, is in the input."""
        return self.raw.place(self.rows.select(ORIGIN).slice(row, 1).collect().item())

    def first_place(self, condition: pl.Expr, column: str) -> tuple[str, Any]:
        """Return where in the input the first row that meets the condition is, and its value in the column."""
        matches = self.rows.filter(condition).select(ORIGIN, value=column)
        origin, value = matches.head(1).collect(engine="streaming").row(0)
        return self.raw.place(origin), value

    def refuse_any(self, is_bad: pl.Expr, column: str, cause: str | Callable[[Any], str]) -> None:
        """Raise for the first bad row. The cause may be a function of the row's value in that column."""
        if self.has_row(is_bad):
            place, value = self.first_place(is_bad, column)
            raise InputError(f"{place}: {cause if isinstance(cause, str) else cause(value)}")

    @cached_property
    def head(self) -> pl.DataFrame:
        return self.untraced.head(HEAD_ROWS).collect(engine="streaming")

    @cached_property
    def first_rankings(self) -> pl.DataFrame:
        """All rows of the rankings that begin in the head, wherever in the table they are."""
        return self.head if len(self.head) < HEAD_ROWS else self.rankings_of(self.head)

    def rankings_of(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return all rows that have the keys of these rows."""
        is_wanted = [pl.col(key).is_in(rows[key].unique().implode()) for key in self.keys]
        return self.untraced.filter(True, *is_wanted).collect(engine="streaming")

    @cached_property
    def _schema(self) -> pl.Schema:
        return self.untraced.collect_schema()
