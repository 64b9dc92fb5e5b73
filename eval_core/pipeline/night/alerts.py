"""Alerts: a model that dropped, or a log whose volume collapsed."""

import datetime as dt
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

from filelock import FileLock

from eval_core.common.digests import digest
from eval_core.events.calendar import Timeline, Window, utc_now
from eval_core.pipeline.project import Project
from eval_core.results import Row
from eval_core.results.findings import Fall
from eval_core.results.view import Results, are_falls_judged
from eval_core.stats.falls import RECENT_NIGHTS
from eval_core.warehouse.runs import DamagedFileError, Run, Runs

MODEL_DROPPED = "nightrank.model.dropped"
LOG_COLLAPSED = "nightrank.log.collapsed"
_DAY = dt.timedelta(days=1)


@dataclass(frozen=True)
class Alert:
    """An event to send, with its message and its payload."""

    event: str
    subject: tuple[str, ...]  # tells it from other alerts, and stays the same when its date is restated
    message: str
    facts: dict[str, Any]


def log_alerts(project: Project, window: Window) -> list[Alert]:
    """Return an alert for each stretch of missing or thin days that touches the window."""
    timeline = project.timeline
    alerts = {}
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
    if not are_falls_judged(run.facts):
        return []
    results = Results.of_run(run.facts, run)
    recent = list(islice(_earlier_standings(runs, run), RECENT_NIGHTS))
    earlier_values = defaultdict(list)
    for standings in reversed(recent):
        for model, row in standings.items():
            earlier_values[model].append(row["value"])
    return [_alert_of(fall, run, results) for fall in results.falls(earlier_values)]


def _alert_of(fall: Fall, run: Run, results: Results) -> Alert:
    provisional = " (provisional)" if results.incomplete_because else ""
    message = (
        f"The model '{fall.model}' dropped on {run.date}: its {results.metric} is {fall.value:.4f}{provisional}, "
        f"and is usually {fall.usual:.4f}."
    )
    facts = {
        "model": fall.model,
        "date": str(run.date),
        "metric": results.metric,
        "value": fall.value,
        "usual": fall.usual,
        "floor": fall.floor,
        "run_id": run.id,
    }
    return Alert(MODEL_DROPPED, (str(run.date), fall.model, run.facts["definition"]), message, facts)


def _earlier_standings(runs: Runs, run: Run) -> Iterator[dict[str, Row]]:
    """Yield the rows of its main metric on earlier complete dates with the same definition, newest first."""
    for earlier in runs.current_before(run.date):
        if earlier.facts["complete"] and earlier.facts["definition"] == run.facts["definition"]:
            with suppress(DamagedFileError):  # No old run may stop tonight's.
                yield replace(
                    Results.of_run(earlier.facts, earlier), metric=run.facts["main_metric"]
                ).standings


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
            sent = folder / f"{digest(alert.event, alert.subject)}.json"
            if not sent.exists():
                draft = folder / "draft.tmp"
                draft.write_text(json.dumps(asdict(alert)))
                draft.replace(sent.with_suffix(".unsent"))
        for file in sorted(folder.glob("*.unsent")):
            send(Alert(**json.loads(file.read_text())))
            file.replace(file.with_suffix(".json"))
