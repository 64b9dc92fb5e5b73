"""The rules of relevance and outcomes, and the `seen` setting, applied to this log's kinds of event."""

from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Self

import duckdb
import polars as pl

from eval_core.common.sqlfiles import Connection, fetch, statement
from eval_core.configuration import Configuration
from eval_core.configuration.toml_tables import RelevanceRule
from eval_core.configuration.value_types import event_name
from eval_core.errors import InputError
from eval_core.events.loading import LoadReport
from eval_core.readers.tables.checked import MAX_GRADE

MAX_EVENT_KINDS = 1000


@dataclass(frozen=True)
class PlacedRule:
    """The relevance rule or an outcome's, with where it is written."""

    rule: RelevanceRule
    table: str  # such as [relevance]
    file: str

    @classmethod
    def of(cls, configuration: Configuration, outcome: str | None = None) -> Self:
        if outcome is None:
            return cls(configuration.relevance, "[relevance]", configuration.file.name)
        return cls(configuration.outcomes[outcome], f"[outcomes.{outcome}]", configuration.file.name)

    def __str__(self) -> str:
        return f"{self.file}: {self.table}"


def event_kinds(connection: Connection, configuration: Configuration, log: LoadReport) -> pl.DataFrame:
    """Return each `event` as spelled, its number of `events`, its `grade`, `is_mapped` and `makes_seen`."""
    kinds = fetch(connection, statement("relevance/event_kinds"), {"most": MAX_EVENT_KINDS + 1})
    if len(kinds) > MAX_EVENT_KINDS:
        raise InputError(
            f"The log's column '{log.columns['event']}' has over {MAX_EVENT_KINDS:,} different values, so it "
            "cannot be the kind of event. Name the right column under [log], as columns = { event = ... }."
        )
    names = [event_name(event or "") for event in kinds["event"]]
    rule = configuration.relevance
    seen = configuration.evaluation.seen
    where = configuration.file.name
    seen_events = seen.events if seen else ()
    for outcome in (None, *configuration.outcomes):
        placed = PlacedRule.of(configuration, outcome)
        _check_names(placed.rule.events or (), names, f"{placed} events", log)
    _check_names(seen_events or (), names, f"{where}: [evaluation] seen", log, rule.events or ())
    if len(set(names)) > 1 and not rule.model_fields_set and configuration.task.graded_from == "event":
        listed = list(dict.fromkeys(names))[:8]
        example = ", ".join(f'"{name}" = 1' for name in listed)
        raise InputError(
            f"The log has several kinds of event ({', '.join(map(repr, listed))}), and {where} does not say "
            f"which of them show interest. A refund, for one, must not count as a hit. "
            f"Grade them under [relevance]: events = {{ {example} }}"
        )
    makes_seen = pl.Series([seen_events is None or name in seen_events for name in names])
    return _with_grades(kinds, rule).with_columns(makes_seen=makes_seen)


def _with_grades(kinds: pl.DataFrame, rule: RelevanceRule) -> pl.DataFrame:
    names = [event_name(event or "") for event in kinds["event"]]
    return kinds.with_columns(
        grade=pl.Series([rule.events.get(name, 0.0) if rule.events else 1.0 for name in names]),
        is_mapped=pl.Series([not rule.events or name in rule.events for name in names]),
    )


def _check_names(
    wanted: Collection[str],
    logged: list[str],
    place: str,
    log: LoadReport,
    meant_otherwise: Collection[str] = (),
) -> None:
    """Raise if a setting names events that the log lacks, or seems to misspell one."""
    if wanted and "event" not in log.columns:
        raise InputError(
            f"{place} names events, but the log has no event column. "
            "Name it under [log], as columns = { event = ... }."
        )
    unclaimed = set(logged) - set(wanted)
    for name in sorted(set(wanted) - set(logged) - set(meant_otherwise)):
        if close := get_close_matches(name, unclaimed, n=1):
            raise InputError(
                f"{place} names '{name}', which occurs nowhere in the log, while '{close[0]}' does. Correct the "
                "spelling. If they are different events, grade both under [relevance]."
            )
    if wanted and not set(wanted) & set(logged) and not set(wanted) <= set(meant_otherwise):
        raise InputError(f"{place} names no event of the log, which has: {', '.join(sorted(unclaimed)[:8])}.")


def grade_window(
    connection: Connection,
    configuration: Configuration,
    log: LoadReport,
    kinds: pl.DataFrame,
    asked: str,
    outcome: str | None = None,
) -> dict[str, int]:
    """Create `graded`, and return the counts of what it dropped. `asked` is the SQL condition on its events."""
    placed = PlacedRule.of(configuration, outcome)
    rule = placed.rule
    kinds = _with_grades(kinds, rule)
    drop_grades(connection)
    connection.execute(
        "create or replace temp table event_kinds as "
        "select unnest(?::varchar[]) as event, unnest(?::double[]) as grade, unnest(?::boolean[]) as is_mapped",
        [kinds[name].to_list() for name in ("event", "grade", "is_mapped")],
    )
    connection.execute("set variable min_rating = ?", [rule.min_rating])
    connection.execute("set variable thresholds = ?", [list(rule.thresholds) if rule.thresholds else None])
    amount = _amount_sql(placed, log)
    # Unless events are grouped, their grades cost next to nothing, and are not worth the memory of a table.
    graded = statement(
        "relevance/graded",
        table_or_view="table" if amount or configuration.evaluation.session_gap else "view",
        measured=statement("relevance/by_pair", amount=amount) if amount else statement("relevance/by_event"),
        occasion=configuration.task.occasion_sql,
        asked=asked,
    )
    try:
        connection.execute(graded)
    except (duckdb.ProgrammingError, duckdb.DataError) as error:
        if not rule.sql:
            raise
        raise InputError(
            f"{placed} sql failed. {str(error).splitlines()[0]} It must be "
            'one aggregate over the columns event, value and time, such as "least(3, count(*))".'
        ) from None
    counts = fetch(connection, statement("relevance/counts"), {"largest": MAX_GRADE}).row(0, named=True)
    if counts.pop("bad_grades"):
        user, item, grade = fetch(connection, statement("relevance/bad_grade"), {"largest": MAX_GRADE}).row(0)
        cause = "negative" if grade < 0 else "NaN or infinite"
        remedy = f"Set a rule under {placed.table} that makes it 0, such as min_rating, or drop such rows with `where`."
        if rule.sql and grade < 0:
            remedy = f'Make it 0 in the rule under {placed.table}, as with sql = "greatest(0, {rule.sql})".'
        raise InputError(
            f"The log gives user '{user}' and item '{item}' a grade of {grade:g}, and a grade cannot be "
            f"{cause}. {remedy}"
        )
    return counts


def drop_grades(connection: Connection) -> None:
    """Drop any `graded`, which frees its memory if it is a table."""
    is_table = len(fetch(connection, "from duckdb_tables() where temporary and table_name = 'graded'"))
    connection.execute("drop table temp.graded" if is_table else "drop view if exists temp.graded")


def _amount_sql(placed: PlacedRule, log: LoadReport) -> str | None:
    """Return the aggregate over one user's events on one item, or None if just the strongest event counts."""
    rule = placed.rule
    has_value = "value" in log.columns
    if rule.sql:
        return rule.sql
    if rule.min_rating is not None and not has_value:
        raise InputError(
            f"{placed} has min_rating, but the log has no rating column. "
            "Name it under [log], as columns = { value = ... }."
        )
    if rule.thresholds:
        name = "summed_value" if has_value else "event_count"
    elif has_value and not rule.events:
        name = "latest_rating"
    else:
        return None
    return statement(f"relevance/amounts/{name}")
