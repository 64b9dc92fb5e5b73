"""What only a scheduled run does: look back over earlier dates, and refuse overwritten model files."""

import datetime as dt
from collections.abc import Iterable, Iterator

from eval_core.configuration.schedule_settings import Schedule
from eval_core.engine.entrants import Entrants
from eval_core.engine.models import Declaration
from eval_core.warehouse.runs import NIGHTLY, Run, Runs


def earlier_dates(runs: Runs, schedule: Schedule, tonight: dt.date) -> list[dt.date]:
    """Return the dates to catch up or restate, oldest first. None lies before the warehouse's first run."""
    first = next((run.date for run in _nightly(runs.committed())), tonight)
    furthest = min((tonight - first).days, max(schedule.catch_up_days, schedule.restate_days))
    dates = []
    for days in range(furthest, 0, -1):
        date = tonight - dt.timedelta(days=days)
        has_run = any(_nightly(runs.of_date(date)))
        if days <= (schedule.restate_days if has_run else schedule.catch_up_days):
            dates.append(date)
    return dates


def refuse_overwritten(entrants: Entrants, runs: Runs, date: dt.date) -> None:
    """Refuse each model whose file changed while its `trained_until` did not: it may have seen the window."""
    for name, model in list(entrants.models.items()):
        if _is_overwritten(model.declared, runs):
            del entrants.models[name]
            entrants.refusals[name] = (
                f"{model.label} has changed but its `trained_until` has not, so it may have seen the events that "
                "would judge it. Update `trained_until`, or put {trained} in its path. If its training data really "
                f"ends where it did, accept it with `nightrank run --date {date}`."
            )


def _is_overwritten(declared: Declaration, runs: Runs) -> bool:
    if not declared.is_file or declared.settings.is_dated:
        return False
    for run in _nightly(reversed(runs.committed())):
        stored = run.models.get(declared.name)
        if stored and not stored["refused"] and stored["trained_until"] == declared.trained_until:
            return bool(stored["content"] != declared.content)
    return False


def _nightly(runs: Iterable[Run]) -> Iterator[Run]:
    """Yield the nightly runs that can be read. Each is opened only when its turn comes."""
    return (run for run in runs if not run.damage and run.facts["kind"] == NIGHTLY)
