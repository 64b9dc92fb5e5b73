"""The rows of the published tables that the page is made from. No per-user table is read."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path

import polars as pl

from eval_core.common.sqlfiles import Connection, fetch, statement
from eval_core.errors import InputError
from eval_core.gate.answer import REWARD, UNSAMPLED
from eval_core.metrics.segments import ALL, LEAST_USERS
from eval_core.report.findings import Row
from eval_core.warehouse.querying import published

# The dates told in full, by how many dates they lie back. All others are only in the trend, which bounds
# the page's size and the time to write it.
_STEPS_BACK = (0, 1, 2, 3, 4, 5, 6, 14, 30, 90, 180, 365)
_ITEMS = 5  # shown for each direction of a gap or a change
_TABLES = (
    *("ndcg_by_k", "comparisons", "segment_comparisons", "list_overlaps"),
    *("exposure", "leaks", "data_quality"),
)


@dataclass(frozen=True)
class Day:
    """One date's current run."""

    run: Row
    metrics: pl.DataFrame  # over all users
    segments: pl.DataFrame
    pair_items: pl.DataFrame
    ndcg_by_k: pl.DataFrame
    comparisons: pl.DataFrame
    segment_comparisons: pl.DataFrame
    list_overlaps: pl.DataFrame
    exposure: pl.DataFrame
    leaks: pl.DataFrame
    data_quality: pl.DataFrame
    verdicts: pl.DataFrame  # the newest on each candidate and baseline

    @property
    def date(self) -> dt.date:
        date: dt.date = self.run["date"]
        return date

    @property
    def metric(self) -> str:
        return str(self.run["main_metric"])

    @cached_property
    def models(self) -> dict[str, Row]:
        """The configured models, refused ones too. Any other name is a baseline."""
        return {model["name"]: model for model in self.run["models"]}

    @cached_property
    def standings(self) -> dict[str, Row]:
        """Each model's row of the main metric without sampling, best first."""
        rows = self.metrics.filter(pl.col("candidates").is_in(UNSAMPLED), metric=self.metric)
        in_order = rows.drop_nulls("value").sort("value", "model", descending=[True, False])
        return {row["model"]: row for row in in_order.rows(named=True)}

    @cached_property
    def counts(self) -> dict[str | None, dict[str, int]]:
        """`data_quality` by model, and under None for all models."""
        counts: dict[str | None, dict[str, int]] = {name: {} for name in (None, *self.standings)}
        for model, name, count in self.data_quality["model", "name", "count"].rows():
            counts.setdefault(model, {})[name] = count
        return counts


@dataclass(frozen=True)
class Results:
    fingerprint: str  # of the publication that they were read from
    newest: dt.date  # the warehouse's newest date, which may be after the page's
    runs: pl.DataFrame  # of the dates in the trend, oldest first
    history: pl.DataFrame
    days: list[Day]  # oldest first; the last is the page's date
    moved_items: pl.DataFrame
    verdicts: pl.DataFrame


def read_results(warehouse: Path, asked: dt.date | None) -> Results:
    with published(warehouse) as connection:
        runs = fetch(connection, "from runs where is_current order by date")
        known = runs["date"].to_list()
        last = _chosen(asked, known, warehouse)
        runs = runs.filter(pl.col("date") <= last).tail(_STEPS_BACK[-1] + 1)
        dates = _told_in_full(runs)

        def rows(name: str, **parameters: object) -> pl.DataFrame:
            return fetch(connection, statement(f"report/{name}"), parameters)

        def whole(table: str, condition: str = "true") -> pl.DataFrame:
            return fetch(connection, f"from {table} where list_contains(?, date) and {condition}", [dates])

        tables = {table: whole(table) for table in _TABLES} | {
            "metrics": whole("metrics", f"segment = '{ALL}'"),
            "segments": rows("segments", dates=dates, least_users=LEAST_USERS),
            "pair_items": rows("pair_items", dates=dates, most=_ITEMS),
            "verdicts": rows("last_verdicts", dates=dates),
        }
        return Results(
            fingerprint=_fingerprint(connection),
            newest=known[-1],
            runs=runs,
            history=rows("history", first=dates[0], last=last, reward=REWARD),
            days=[
                Day(run, **{name: table.filter(date=run["date"]) for name, table in tables.items()})
                for run in runs.filter(pl.col("date").is_in(dates)).rows(named=True)
            ],
            moved_items=rows("moved_items", dates=dates, last=last, most=_ITEMS),
            verdicts=rows("verdicts", date=asked),
        )


def is_superseded(results: Results, warehouse: Path) -> bool:
    with published(warehouse) as connection:
        return _fingerprint(connection) != results.fingerprint


def _told_in_full(runs: pl.DataFrame) -> list[dt.date]:
    """Return the dates of `_STEPS_BACK`, and the first under the present definition."""
    dates, definitions = runs["date"].to_list()[::-1], runs["definition"].to_list()[::-1]
    alike = len(list(takewhile(lambda own: own == definitions[0], definitions)))
    return sorted({dates[min(back, len(dates) - 1)] for back in (*_STEPS_BACK, alike - 1)})


def _fingerprint(connection: Connection) -> str:
    return str(fetch(connection, "select record_fingerprint from publication").item())


def _chosen(date: dt.date | None, dates: list[dt.date], warehouse: Path) -> dt.date:
    if not dates:
        raise InputError(f"{warehouse} holds no nightly results yet. Make some with `nightrank run`.")
    if date and date not in dates:
        raise InputError(
            f"{warehouse} holds no results for {date}; its dates run from {dates[0]} to {dates[-1]}. "
            f"Choose one of them, or add this one with `nightrank run --date {date}`."
        )
    return date or dates[-1]
