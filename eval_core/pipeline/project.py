"""A configuration with its log loaded: what every command starts from."""

import datetime as dt
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import polars as pl

from eval_core.configuration import Configuration
from eval_core.engine.truth import Named
from eval_core.events.calendar import Calendar, Timeline, Window, utc_now
from eval_core.events.loading import LoadReport
from eval_core.events.store import EventStore
from eval_core.pipeline.scoring.grading import event_kinds
from eval_core.pipeline.scoring.workspace import Workspace
from eval_core.pipeline.steps import Steps
from eval_core.warehouse.runs import WORK, Runs

# DuckDB's share of `memory_limit`. It overshoots its own limit somewhat, and Python needs the rest.
_DUCKDB_SHARE = 0.5


@dataclass(frozen=True)
class Project:
    configuration: Configuration
    store: EventStore
    runs: Runs
    log: LoadReport
    timeline: Timeline
    event_kinds: pl.DataFrame
    steps: Steps
    log_contents: dict[str, str | None] = field(default_factory=dict)  # by path: a hash, once it is needed
    logged_items: dict[str, Named] = field(default_factory=dict)  # the last read, by a hash of its settings

    @property
    def calendar(self) -> Calendar:
        return Calendar.of(self.configuration)

    def window(self, date: dt.date | None) -> Window:
        """That date's window, or else the log's newest complete one."""
        return self.timeline.window(date) if date else self.timeline.newest_complete()

    @contextmanager
    def workspace(self) -> Iterator[Workspace]:
        """Room for one date's work. It is in the warehouse, so that workers share it and a rename commits it."""
        parent = self.configuration.warehouse_folder / WORK
        # Whatever is there was left by a killed run: the store's lock keeps other writers out.
        shutil.rmtree(parent, ignore_errors=True)
        parent.mkdir()
        try:
            yield Workspace(parent).within()
        finally:
            shutil.rmtree(parent, ignore_errors=True)


def duckdb_memory(configuration: Configuration) -> str:
    return f"{int(configuration.memory_limit * _DUCKDB_SHARE)}B"


@contextmanager
def open_project(configuration: Configuration, steps: Steps | None = None) -> Iterator[Project]:
    """Load the log, and hold the warehouse's writer lock. Nothing that is loaded is kept until `store.commit()`."""
    steps = steps or Steps()
    runs = Runs(configuration.warehouse_folder)
    with EventStore(configuration.warehouse_folder, memory_limit=duckdb_memory(configuration)) as store:
        log = steps.run("Loading the log", load_log, store, configuration, watch=store.connection)
        timeline = Timeline(store.connection, Calendar.of(configuration), utc_now())
        kinds = event_kinds(store.connection, configuration, log)
        yield Project(configuration, store, runs, log, timeline, kinds, steps)


def load_log(store: EventStore, configuration: Configuration) -> LoadReport:
    adds_up = any(
        rule.thresholds or rule.sql for rule in (configuration.relevance, *configuration.outcomes.values())
    )
    return store.load(configuration.log, configuration.folder, configuration.timezone, adds_up=adds_up)
