"""What only a scheduled run does: look back over earlier dates, and refuse overwritten model files."""

import datetime as dt
from collections.abc import Iterable, Iterator

from eval_core.configuration.schedule import Schedule
from eval_core.pipeline.night.evaluation import Entrants
from eval_core.pipeline.scoring.sources import Source
from eval_core.warehouse.runs import NIGHTLY, Run, Runs


def earlier_dates(runs: Runs, schedule: Schedule, tonight: dt.date) -> list[dt.date]:
    """Return the dates to catch up or restate, oldest first. None lies before the warehouse's first run."""
    first = next((run.date for run in _nightly(runs.committed())), tonight)
    furthest = min((tonight - first).days, max(schedule.catch_up_days, schedule.restate_days))
    dates = {days: tonight - dt.timedelta(days=days) for days in range(furthest, 0, -1)}
    return [
        date
        for days, date in dates.items()
        if days <= (schedule.restate_days if any(_nightly(runs.of_date(date))) else schedule.catch_up_days)
    ]


def refuse_overwritten(entrants: Entrants, runs: Runs, date: dt.date) -> None:
    """Refuse each model whose file changed while its `trained_until` did not: it may have seen the window."""
    for source in [source for source in entrants.sources if _is_overwritten(source, runs)]:
        entrants.sources.remove(source)
        entrants.refusals[source.name] = (
            f"{source.path} has changed, and its `trained_until` has not, so it may have seen the events that "
            "would judge it. Update `trained_until`, or put {trained} in its path. If its training data really "
            f"ends where it did, accept it with `nightrank run --date {date}`."
        )


def _is_overwritten(source: Source, runs: Runs) -> bool:
    if source.kind in ("function", "recipe") or source.settings.is_dated:
        return False
    for run in _nightly(reversed(runs.committed())):
        model = run.models.get(source.name)
        if model and not model["refused"] and model["trained_until"] == source.trained_until:
            return bool(model["content"] != source.content)
    return False


def _nightly(runs: Iterable[Run]) -> Iterator[Run]:
    """Yield the nightly runs that can be read. Each is opened only when its turn comes."""
    return (run for run in runs if not run.damage and run.facts["kind"] == NIGHTLY)
