"""What the split of one date reads from the event store."""

import datetime as dt
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from eval_core.common.arrays import Ints, as_indices, looked_up
from eval_core.common.ids import UNKNOWN
from eval_core.common.sqlfiles import fetch, statement
from eval_core.events.calendar import Window
from eval_core.events.census import NEVER, Census, stream
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.grading import grade_window
from eval_core.ranking.batch import Catalogue
from eval_core.readers.tables.checked import CHUNK_ROWS
from eval_core.tasks import BASELINES
from eval_core.tasks.history import without_times
from eval_core.tasks.shard import Events, Graded, Rules

IS_THE_USER = "user = getvariable('only_user')"


class StoreQueries:
    """Grades the window into `graded` when it is made. With `only_user`, no other user is graded."""

    def __init__(self, project: Project, window: Window, rules: Rules, only_user: str | None) -> None:
        configuration = project.configuration
        self._project = project
        self._window = window
        self._rules = rules
        self._task = configuration.task
        self._connection = project.store.connection
        self._gap = configuration.evaluation.session_gap
        # Baselines count everyone's history.
        self._reads_one_user = only_user is not None and not rules.baselines
        self._set(cutoff=window.start, read_until=window.read_until)
        self._set(session_gap=dt.timedelta(seconds=self._gap or 0))
        self._connection.execute(
            "set variable only_user = (select user from user_ids where user_id = ?)", [only_user]
        )
        events = statement("relevance/sessions_by_gap") if self._gap else "from coded_events"
        self._connection.execute(statement("relevance/events", events=events))
        asked = "true" if only_user is None else IS_THE_USER
        if self._task.graded_from != "event":
            asked = "false"
        self._asked = asked
        counts = self.grade()
        self.counts = {} if asked == "false" else counts  # of what grading dropped
        # An outcome's rule gives no value to most pairs, so it cannot tell which of them should have had one.
        reads_values = any(rule.thresholds or not rule.events for rule in configuration.outcomes.values())
        if reads_values and "value" in project.log.columns:
            query = statement("relevance/events_without_value", asked=asked)
            self.counts |= fetch(self._connection, query).row(0, named=True)
        assert rules.cutoff is not None
        self._census = Census.of(self._connection, rules.cutoff)

    def grade(self, outcome: str | None = None) -> dict[str, int]:
        """Make `graded` anew, by the relevance rule or an outcome's, and return the counts of what that dropped."""
        project = self._project
        return grade_window(
            self._connection, project.configuration, project.log, project.event_kinds, self._asked, outcome
        )

    @cached_property
    def items(self) -> pl.DataFrame:
        """The items before the window's end: the store's code `item`, `item_id` and `has_history`."""
        items = fetch(self._connection, "select item, item_id from item_ids order by item_id")
        code = items["item"].to_numpy()
        return items.with_columns(has_history=self._census.has_history[code]).filter(
            self._census.is_logged[code]
        )

    def users(self) -> pl.DataFrame:
        """Return the graded users: the store's code `user`, `user_id`, and about how many `rows` each brings."""
        # Shorter ids come first, which puts numbers in the order that lists usually have.
        query = f"select user, user_id from user_ids where {self._asked} order by length(user_id), user_id"
        users = fetch(self._connection, query)
        in_window = self._census.window_events
        rows = self._census.history_events + in_window * (1 + self._task.rows_per_grade)
        if further_rows := self._task.further_rows_sql():
            further = fetch(self._connection, statement("relevance/further_rows", rows=further_rows))
            rows[further["user"].to_numpy()] += further["rows"].to_numpy()
        code = users["user"].to_numpy()
        return users.with_columns(rows=rows[code]).filter(in_window[code] > 0)

    def last_events(self, user: Ints) -> Ints:
        """Return the time of each user's last event before the cutoff. The store need not know their codes."""
        return np.append(self._census.last_event, NEVER).take(user, mode="clip")

    def user_codes(self) -> pl.DataFrame:
        return fetch(self._connection, "select user_id, user from user_ids")

    @property
    def first_free_user_code(self) -> int:
        return len(self._census.last_event)

    @property
    def event_count(self) -> int:
        """About how many rows `events` will give."""
        if self._reads_one_user:
            return 0
        timeline = self._project.timeline
        return timeline.events(self._project.calendar.start(timeline.first_day), self._window.read_until)

    def graded(self, catalogue: Catalogue, *, only_positive: bool = False) -> Iterator[Graded]:
        query = "select user, item, grade, occasion::bigint as occasion, first_time as time from graded"
        query += " where grade > 0" if only_positive else ""
        return (Graded(**columns) for columns in self._chunks(query, catalogue))

    def events(self, catalogue: Catalogue) -> Iterator[Events]:
        """Stream no more of the events than the task reads."""
        columns = ["user", "item", "epoch_us(time) as time"]
        kinds = self._project.event_kinds
        if not kinds["makes_seen"].all():
            self._set(seen_events=kinds.filter("makes_seen")["event"].fill_null("").to_list())
            columns.append(
                "list_contains(getvariable('seen_events')::varchar[], coalesce(event, '')) as makes_seen"
            )
        if self._task.reads_sessions and (self._gap or "session" in self._project.log.columns):
            columns.append("session")
        if self._task.reads_kinds(self._rules) and len(kinds) > 1:
            self._set(kinds=kinds["event"].fill_null("").to_list())
            columns.append("list_position(getvariable('kinds')::varchar[], coalesce(event, '')) as kind")
        when = "true" if self._task.reads_window(self._rules) else "time < getvariable('cutoff')"
        whose = IS_THE_USER if self._reads_one_user else "true"
        query = f"select {', '.join(columns)} from known_events where {when} and {whose}"
        chunks = (Events(**chunk) for chunk in self._chunks(query, catalogue))
        baselines = [BASELINES[name] for name in self._rules.baselines]
        if self._task.reads_times(self._rules) or any(baseline.reads_times for baseline in baselines):
            return chunks
        return (without_times(events, self._rules) for events in chunks)

    def _chunks(self, query: str, catalogue: Catalogue) -> Iterator[dict[str, Any]]:
        """Stream a query's rows as arrays, with the catalogue's codes for items."""
        stored = self.items["item"].to_numpy()
        code = np.full(stored.max() + 1, UNKNOWN, dtype=np.int32)
        code[stored] = catalogue.items.encode(self.items["item_id"])
        for columns in stream(self._connection, query, CHUNK_ROWS):
            yield columns | {"item": looked_up(code, as_indices(columns["item"]))}

    def _set(self, **variables: object) -> None:
        for name, value in variables.items():
            self._connection.execute(f"set variable {name} = ?", [value])
