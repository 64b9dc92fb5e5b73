"""The rows of the published tables that the page is made from. No per-user table is read."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path

import polars as pl

from eval_core.common.sqlfiles import Connection, fetch, statement
from eval_core.errors import InputError
from eval_core.metrics.segments import LEAST_USERS
from eval_core.results import Row
from eval_core.results.experiments import Experiments
from eval_core.results.view import Frames, Results
from eval_core.stats.exposure import REWARD
from eval_core.warehouse.querying import published

# The dates that the page holds in full, by how many dates they lie back. Of all others it holds only the
# overall values, which bounds its size and the time to write it.
_STEPS_BACK = (0, 1, 2, 3, 4, 5, 6, 14, 30, 90, 180, 365)
_ITEMS = 5  # shown for each direction of a gap or a change
_WHOLE_TABLES = (
    "ndcg_by_k",
    "comparisons",
    "segment_comparisons",
    "list_overlaps",
    "exposure",
    "position_curves",
    "leaks",
    "stages",
    "data_quality",
)


@dataclass(frozen=True)
class ReportedRun:
    """The current run of a date that the page holds in full."""

    facts: Row  # its row of `runs`
    results: Results
    segments: pl.DataFrame
    pair_items: pl.DataFrame
    verdicts: pl.DataFrame  # the newest verdict on each candidate and baseline

    @property
    def date(self) -> dt.date:
        date: dt.date = self.facts["date"]
        return date

    @property
    def is_complete(self) -> bool:
        return bool(self.facts["complete"])

    @cached_property
    def model_facts(self) -> dict[str, Row]:
        """What the run recorded of each configured model."""
        return {model["name"]: model for model in self.facts["models"]}


@dataclass(frozen=True)
class PublishedRows:
    """All that one page needs from the warehouse."""

    newest: dt.date  # the warehouse's newest date, which may be after the page's
    trend_runs: pl.DataFrame  # the rows of `runs` for the dates in the trend, oldest first
    history: pl.DataFrame  # the overall values on those dates
    runs: list[ReportedRun]  # oldest first; the last is that of the page's date
    moved_items: pl.DataFrame
    verdicts: pl.DataFrame
    experiments: Experiments

    def run_before(self, run: ReportedRun) -> ReportedRun | None:
        """Return the run of the previous date, if the page holds that date in full."""
        date = self.trend_runs.filter(pl.col("date") < run.date)["date"].max()
        return next((earlier for earlier in self.runs if earlier.date == date), None)

    def earlier_values(self, run: ReportedRun) -> pl.DataFrame:
        """Return a run's main metric on the earlier dates that a fall is measured against, oldest first."""
        alike = self.trend_runs.filter(
            pl.col("date") < run.date, "complete", definition=run.facts["definition"]
        )
        is_alike = pl.col("date").is_in(alike["date"].implode())
        return self.history.filter(is_alike, metric=run.results.metric).sort("date")


def read_published(warehouse: Path, asked: dt.date | None) -> PublishedRows:
    """Read the rows for a page on the date asked for, or else on the newest."""
    with published(warehouse) as connection:
        current_runs = fetch(connection, "from runs where is_current order by date")
        known_dates = current_runs["date"].to_list()
        last = _chosen_date(asked, known_dates, warehouse)
        trend_runs = current_runs.filter(pl.col("date") <= last).tail(_STEPS_BACK[-1] + 1)
        dates = _dates_in_full(trend_runs)
        return PublishedRows(
            newest=known_dates[-1],
            trend_runs=trend_runs,
            history=_query(connection, "history", first=dates[0], last=last, reward=REWARD),
            runs=_reported_runs(connection, trend_runs.filter(pl.col("date").is_in(dates))),
            moved_items=_query(connection, "moved_items", dates=dates, last=last, most=_ITEMS),
            verdicts=_query(connection, "verdicts", date=asked),
            experiments=Experiments.read(connection),
        )


def _reported_runs(connection: Connection, runs: pl.DataFrame) -> list[ReportedRun]:
    dates = runs["date"].to_list()
    tables = {
        name: fetch(connection, f"from {name} where list_contains(?, date)", [dates])
        for name in _WHOLE_TABLES
    }
    tables["metrics"] = _query(connection, "metrics", dates=dates)
    segments = _query(connection, "segments", dates=dates, least_users=LEAST_USERS)
    pair_items = _query(connection, "pair_items", dates=dates, most=_ITEMS)
    verdicts = _query(connection, "last_verdicts", dates=dates)
    reported = []
    for facts in runs.rows(named=True):
        is_of_run = pl.col("date") == facts["date"]
        source = Frames({name: table.filter(is_of_run) for name, table in tables.items()})
        reported.append(
            ReportedRun(
                facts,
                Results.of_run(facts, source),
                segments.filter(is_of_run),
                pair_items.filter(is_of_run),
                verdicts.filter(is_of_run),
            )
        )
    return reported


def _query(connection: Connection, name: str, **parameters: object) -> pl.DataFrame:
    return fetch(connection, statement(f"report/{name}"), parameters)


def _dates_in_full(runs: pl.DataFrame) -> list[dt.date]:
    """Return the dates of `_STEPS_BACK`, the first under the present definition, and the newest complete one."""
    newest_first = runs.reverse()
    definitions = newest_first["definition"]
    alike = len(list(takewhile(lambda definition: definition == definitions[0], definitions)))
    steps_back = (*_STEPS_BACK, alike - 1)
    dates = {newest_first["date"][min(back, len(runs) - 1)] for back in steps_back}
    return sorted(dates.union(newest_first.filter("complete")["date"].head(1)))


def _chosen_date(date: dt.date | None, dates: list[dt.date], warehouse: Path) -> dt.date:
    if not dates:
        raise InputError(f"{warehouse} holds no results yet. Evaluate a date with `nightrank run`.")
    if date and date not in dates:
        raise InputError(
            f"{warehouse} holds no results for {date}; its dates run from {dates[0]} to {dates[-1]}. "
            f"Choose one of them, or evaluate this date with `nightrank run --date {date}`."
        )
    return date or dates[-1]
