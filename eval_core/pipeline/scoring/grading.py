"""The relevance rule and the `seen` setting, applied to the kinds of event that this log really has."""

from collections.abc import Collection
from difflib import get_close_matches

import polars as pl

from eval_core.common.sqlfiles import Connection, fetch, statement
from eval_core.configuration import Configuration
from eval_core.configuration.values import event_name
from eval_core.errors import InputError
from eval_core.events.loading import LoadReport

MAX_EVENT_KINDS = 1000


def event_kinds(connection: Connection, configuration: Configuration, log: LoadReport) -> pl.DataFrame:
    """Each `event` as spelled, its number of `events`, its `grade`, and whether it `is_mapped` or `makes_seen`."""
    kinds = fetch(connection, statement("relevance/event_kinds"), {"most": MAX_EVENT_KINDS + 1})
    if len(kinds) > MAX_EVENT_KINDS:
        raise InputError(
            f"The log's column '{log.columns['event']}' has over {MAX_EVENT_KINDS:,} different values, so it "
            "cannot be the kind of event. Name the right column under [log], as columns = { event = ... }."
        )
    names = [event_name(event or "") for event in kinds["event"]]
    rule, seen, where = configuration.relevance, configuration.evaluation.seen, configuration.file.name
    seen_events = seen.events if seen else ()
    _check_names(rule.events or (), names, f"{where}: [relevance] events", log)
    _check_names(seen_events or (), names, f"{where}: [evaluation] seen", log, rule.events or ())
    if len(set(names)) > 1 and not rule.model_fields_set:
        listed = list(dict.fromkeys(names))[:8]
        example = ", ".join(f'"{name}" = 1' for name in listed)
        raise InputError(
            f"The log has several kinds of event ({', '.join(map(repr, listed))}), and {where} has no rule for "
            f"them: a refund must not count as a hit. Grade them under [relevance]: events = {{ {example} }}"
        )
    return kinds.with_columns(
        grade=pl.Series([rule.events.get(name, 0.0) if rule.events else 1.0 for name in names]),
        is_mapped=pl.Series([not rule.events or name in rule.events for name in names]),
        makes_seen=pl.Series([seen_events is None or name in seen_events for name in names]),
    )


def _check_names(
    wanted: Collection[str],
    logged: list[str],
    place: str,
    log: LoadReport,
    meant_otherwise: Collection[str] = (),
) -> None:
    if wanted and "event" not in log.columns:
        raise InputError(
            f"{place} names events, but the log has no event column. "
            "Name it under [log], as columns = { event = ... }."
        )
    unclaimed = set(logged) - set(wanted)
    for name in sorted(set(wanted) - set(logged) - set(meant_otherwise)):
        if close := get_close_matches(name, unclaimed, n=1):
            raise InputError(
                f"{place} names '{name}', which occurs nowhere in the log, while '{close[0]}' does. Mend the "
                f"spelling; or if they are different events, grade both under [relevance]."
            )
    if wanted and not set(wanted) & set(logged) and not set(wanted) <= set(meant_otherwise):
        raise InputError(f"{place} names no event of the log, which has: {', '.join(sorted(unclaimed)[:8])}.")


def amount_sql(configuration: Configuration, log: LoadReport) -> str:
    """The aggregate over one user's events on one item, from which their grade follows."""
    rule, has_value = configuration.relevance, "value" in log.columns
    if rule.sql:
        return rule.sql
    if rule.min_rating is not None and not has_value:
        raise InputError(
            f"{configuration.file.name}: [relevance] has min_rating, but the log has no rating column. "
            "Name it under [log], as columns = { value = ... }."
        )
    if rule.thresholds:
        name = "summed_value" if has_value else "event_count"
    elif rule.events:
        name = "strongest_event"
    else:
        name = "latest_rating" if has_value else "any_event"
    return statement(f"relevance/amounts/{name}")
