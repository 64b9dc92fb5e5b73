"""The nightly evaluation: each date that needs it gets a run, and the results are published once."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, field

from eval_core.configuration import Configuration
from eval_core.errors import InputError
from eval_core.pipeline.calendar import Window
from eval_core.pipeline.evaluation import Entrants, describe_refusals, evaluate_date
from eval_core.pipeline.project import Project, duckdb_memory, open_project
from eval_core.pipeline.record import Fingerprints
from eval_core.pipeline.sources import expected_on
from eval_core.pipeline.steps import Steps
from eval_core.warehouse.publishing import publish
from eval_core.warehouse.runs import Run

MAX_DATES = 3660


@dataclass
class Night:
    """What a call did. It is bad input if there are `faults`, whatever else was published."""

    runs: list[Run] = field(default_factory=list)  # the current run of each date
    unchanged: list[dt.date] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


class FaultyNight(InputError):
    """Raised by the flow, so that it fails, with what it did publish."""

    def __init__(self, night: Night) -> None:
        super().__init__(night)
        self.night = night

    def __str__(self) -> str:
        return "\n".join(self.night.faults)


def dates_between(first: dt.date | None, last: dt.date | None) -> list[dt.date | None]:
    """None stands for the log's newest complete window."""
    if last is None:
        return [first]
    if first is None:
        raise InputError("--until ends a range of dates. Start it with --date.")
    if not 0 <= (last - first).days < MAX_DATES:
        raise InputError(f"--until {last} must be from 0 to {MAX_DATES:,} days after --date {first}.")
    return [first + dt.timedelta(days=day) for day in range((last - first).days + 1)]


def run_nightly(
    configuration: Configuration, dates: Sequence[dt.date | None], steps: Steps | None = None
) -> Night:
    night = Night()
    with open_project(configuration, steps) as project:
        for date in dates:
            try:
                _bring_up_to_date(project, project.window(date), night)
            except InputError as error:
                night.faults.append(f"{date}: {error}" if len(dates) > 1 else str(error))
    if night.runs:
        project.steps.run("Publishing", publish, configuration.warehouse_folder, duckdb_memory(configuration))
    return night


def _bring_up_to_date(project: Project, window: Window, night: Night) -> None:
    configuration = project.configuration
    entrants = Entrants.find(expected_on(configuration, window.date), configuration, window.date)
    entrants.standing()
    run = project.runs.current(window.date)
    if run and is_up_to_date(run, Fingerprints.of(project, window), entrants):
        project.store.commit()
        night.unchanged.append(window.date)
    else:
        run = evaluate_date(project, window, entrants)
    night.runs.append(run)
    if refusals := {name: model["refused"] for name, model in run.models.items() if model["refused"]}:
        night.faults.append(f"{window.date}: {describe_refusals(refusals)}")


def is_up_to_date(run: Run, fingerprints: Fingerprints, entrants: Entrants) -> bool:
    """Whether evaluating again would add nothing."""
    stored = {name: (model["fingerprint"], model["trained_until"]) for name, model in run.models.items()}
    found = {source.name: (source.fingerprint, source.trained_until) for source in entrants.sources}
    return (
        Fingerprints(run.facts["data_fingerprint"], run.facts["settings_fingerprint"]) == fingerprints
        and stored == found | dict.fromkeys(entrants.refusals, (None, None))
        # Nothing tells whether a function's weights have changed.
        and not any(source.kind == "function" for source in entrants.sources)
    )
