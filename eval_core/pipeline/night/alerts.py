"""Alerts: a model that dropped, or a log whose volume collapsed."""

import datetime as dt
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock

from eval_core.events.calendar import Timeline, Window, utc_now
from eval_core.gate.answer import UNSAMPLED
from eval_core.metrics.segments import ALL
from eval_core.pipeline.project import Project
from eval_core.pipeline.scoring.sources import digest
from eval_core.stats.alerts import RECENT_NIGHTS, find_drop
from eval_core.warehouse.runs import DamagedFileError, Run, Runs

MODEL_DROPPED, LOG_COLLAPSED = "nightrank.model.dropped", "nightrank.log.collapsed"
_DAY = dt.timedelta(days=1)


@dataclass(frozen=True)
class Alert:
    event: str
    subject: tuple[str, ...]  # tells it from other alerts, and stays the same when its date is restated
    message: str
    facts: dict[str, Any]


def log_alerts(project: Project, window: Window) -> list[Alert]:
    """Return an alert for each spell of missing or thin days that touches the window."""
    timeline, alerts = project.timeline, {}
    last_closed = min(window.last_day, project.calendar.date_of(utc_now()) - _DAY)
    for days in range((last_closed - window.date).days + 1):
        day = min(window.date + days * _DAY, timeline.last_day + _DAY)
        if not _shortfall(timeline, day, window):
            continue
        while _shortfall(timeline, day - _DAY, window):
            day -= _DAY
        message = f"The log's volume collapsed: {_shortfall(timeline, day, window)}."
        if day <= timeline.last_day < last_closed:
            message += f" It has no event after {timeline.last_day}."
        facts = {"day": str(day), "events": timeline.events_on(day), "log_ends": str(timeline.last_day)}
        alerts[day] = Alert(LOG_COLLAPSED, (str(day),), message, facts)
    return list(alerts.values())


def _shortfall(timeline: Timeline, day: dt.date, window: Window) -> str | None:
    if day > timeline.last_day:
        return f"it has no event after {timeline.last_day}"
    return timeline.collapse(day, min(day, window.date))


def model_alerts(runs: Runs, run: Run) -> list[Alert]:
    """Return an alert for each model whose main metric is clearly below its recent range."""
    facts = run.facts
    date, metric, definition = facts["date"], facts["main_metric"], facts["definition"]
    if facts["finished_at"] < facts["window_end"]:
        return []
    recent = list(islice(_earlier_values(runs, run), RECENT_NIGHTS))[::-1]
    alerts = []
    for model, row in _values(run, metric).items():
        if model not in run.models or row["ci_high"] is None:
            continue
        if drop := find_drop([own[model]["value"] for own in recent if model in own], row["ci_high"]):
            message = (
                f"The model '{model}' dropped on {date}: its {metric} is {row['value']:.4f}"
                f"{'' if facts['complete'] else ' (provisional)'}, and is usually {drop.usual:.4f}."
            )
            details = {"model": model, "date": str(date), "metric": metric, "value": row["value"]}
            details |= {"usual": drop.usual, "floor": drop.floor, "run_id": run.id}
            alerts.append(Alert(MODEL_DROPPED, (str(date), model, definition), message, details))
    return alerts


def _earlier_values(runs: Runs, run: Run) -> Iterator[dict[str, dict[str, Any]]]:
    """Yield the values of earlier complete dates with the same definition, newest first."""
    for earlier in runs.current_before(run.date):
        if earlier.facts["complete"] and earlier.facts["definition"] == run.facts["definition"]:
            with suppress(DamagedFileError):  # No old run may stop tonight's.
                yield _values(earlier, run.facts["main_metric"])


def _values(run: Run, metric: str) -> dict[str, dict[str, Any]]:
    rows = run.table("metrics").filter(pl.col("candidates").is_in(UNSAMPLED), metric=metric, segment=ALL)
    return {row["model"]: row for row in rows.rows(named=True)}


def send_alerts(warehouse: Path, alerts: Sequence[Alert], send: Callable[[Alert], None]) -> None:
    """Send each alert that is new, and each that an earlier run failed to send.

    warehouse/alerts/ has a file per alert, which ends in .unsent until `send` has returned.
    """
    folder = warehouse / "alerts"
    if not alerts and not folder.exists():
        return
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(warehouse / "alerts.lock"):
        for alert in alerts:
            if not (sent := folder / f"{digest(alert.event, alert.subject)}.json").exists():
                (draft := folder / "draft.tmp").write_text(json.dumps(asdict(alert)))
                draft.replace(sent.with_suffix(".unsent"))
        for file in sorted(folder.glob("*.unsent")):
            send(Alert(**json.loads(file.read_text())))
            file.replace(file.with_suffix(".json"))
