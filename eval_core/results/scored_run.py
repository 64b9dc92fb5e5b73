"""A run's tables and its rows per user, whether it is stored, staged or only in memory."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import polars as pl
import polars.selectors as cs

from eval_core.engine.driver import Scores
from eval_core.engine.quality import quality_rows
from eval_core.results.view import Results, RunTables

REQUEST_KEYS = ("user_id", "request_id")  # the second only for tasks with several requests per user


class ScoredRun(RunTables, Protocol):
    """Also gives the tables that have rows per user, such as `values`."""

    def has_per_user(self, table: str, /) -> bool: ...

    def scan(self, table: str, /) -> pl.LazyFrame: ...


class ScoredWindow(NamedTuple):
    """One of several windows that are pooled."""

    date: dt.date
    results: Results
    run: ScoredRun


@dataclass(frozen=True)
class RunInMemory:
    """Gives the tables of a scoring in memory by their names in the warehouse."""

    scores: Scores
    kept: Mapping[str, Sequence[pl.DataFrame]]  # the rows per user that its batches handed on, by table

    def has(self, name: str) -> bool:
        return name == "data_quality" or getattr(self.scores.tables, name, None) is not None

    def table(self, name: str) -> pl.DataFrame:
        if name == "data_quality":
            return quality_rows(self.scores.tables.counts, self.scores.scoring.split.task)
        rows: pl.DataFrame = getattr(self.scores.tables, name)
        return rows

    def has_per_user(self, table: str) -> bool:
        return any(map(len, self._frames(table)))

    def scan(self, table: str) -> pl.LazyFrame:
        return pl.concat(self._frames(table), rechunk=False).lazy().cast({cs.categorical(): pl.String})

    def _frames(self, table: str) -> Sequence[pl.DataFrame]:
        if table == "users":
            return [self.scores.judged_users]
        return [self.table(table)] if self.has(table) else self.kept.get(table, [])


def optional_table(run: RunTables, name: str) -> pl.DataFrame | None:
    return run.table(name) if run.has(name) else None


def request_keys(values: pl.LazyFrame) -> list[str]:
    """Return the columns that tell the requests of a run's `values` apart."""
    return [key for key in REQUEST_KEYS if key in values.collect_schema()]


def cluster_of(keys: Sequence[str]) -> pl.Expr:
    """Return whose request a row is, by which errors are clustered. One without a user is its own cluster."""
    return pl.coalesce(pl.col(keys).cast(pl.String))
