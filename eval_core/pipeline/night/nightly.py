"""The nightly evaluation: each date that needs it gets a run, and the results are published once."""

import datetime as dt
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import duckdb
from pydantic import TypeAdapter, ValidationError

from eval_core.common.plurals import counted
from eval_core.configuration import Configuration
from eval_core.configuration.value_types import Days
from eval_core.engine.entrants import Entrants, describe_refusals
from eval_core.errors import InputError
from eval_core.events.calendar import Window
from eval_core.pipeline import progress
from eval_core.pipeline.experiment_input import read_experiments
from eval_core.pipeline.night.alerts import Alert, log_alerts, model_alerts
from eval_core.pipeline.night.revisions import NightlyDate, refusals_of, scored_in
from eval_core.pipeline.night.schedule import earlier_dates, refuse_overwritten
from eval_core.pipeline.outputs import send_outputs
from eval_core.pipeline.project import Project, open_project
from eval_core.pipeline.publication import publish_report, publish_tables
from eval_core.pipeline.scoring.declared import expected_on, find_entrants
from eval_core.pipeline.steps import Steps
from eval_core.results.answer import Answer
from eval_core.results.phrases import listed
from eval_core.results.pooling import Pooled
from eval_core.results.scored_run import ScoredWindow
from eval_core.results.view import Results, average_of, window_days
from eval_core.warehouse.publishing import store_experiments
from eval_core.warehouse.runs import Run, Runs

MAX_DATES = 3660


@dataclass
class Night:
    """What a night did. It has failed if there are `faults`, whatever else was published."""

    runs: list[Run] = field(default_factory=list)  # new ones of earlier dates, then each date's current one
    unchanged: list[dt.date] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # worth knowing, and no cause to fail
    alerts: list[Alert] = field(default_factory=list)  # about the last date
    report: Path | None = None
    looked_back: int = 0  # how many of `runs` are of earlier dates

    @cached_property
    def results(self) -> dict[Run, Results]:
        return {run: Results.of_run(run.facts, run) for run in self.runs}

    @cached_property
    def pooled(self) -> Pooled | None:
        """The complete windows of the dates asked for that have the last one's models, if there are several."""
        complete = [run for run in self.runs[self.looked_back :] if run.facts["complete"]]
        if len(complete) < 2:
            return None
        last = complete[-1]
        windows = [
            ScoredWindow(run.date, self.results[run], run)
            for run in complete
            if scored_in(run) >= scored_in(last) and run.has_per_user("values")
        ]
        if len(windows) < 2 or windows[-1].date != last.date:
            return None
        return Pooled(windows, window_days(last.facts), average_of(last.facts), only_for_answer=True)

    @property
    def answering_results(self) -> Results:
        """Those that the answer rests on: the pooled windows', or else the last date's."""
        return self.pooled.results if self.pooled else self.results[self.runs[-1]]

    @cached_property
    def answer(self) -> Answer:
        """Which model is best over the pooled windows, or else on the last date."""
        if not self.pooled:
            results = self.answering_results
            scopes = [f"on {self.runs[-1].date} alone"] if len(self.runs) > 1 else []
            if results.incomplete_because:
                scopes.append("provisional")
            return results.answer.about(", ".join(scopes)) if scopes else results.answer
        pooled_dates = {window.date for window in self.pooled.windows}
        left_out = [str(run.date) for run in self.runs[self.looked_back :] if run.date not in pooled_dates]
        if left_out:
            return self.pooled.answer.with_details(
                f"This leaves out {counted(len(left_out), 'date')}: {listed(left_out)}. A date is pooled only if it "
                "is complete, is not pruned, and has every model. `nightrank check --date DATE` says why one is "
                "incomplete."
            )
        return self.pooled.answer


class FaultyNight(InputError):
    """Raised by the flow, so that it fails, with what it did publish."""

    def __init__(self, night: Night) -> None:
        super().__init__(night)
        self.night = night

    def __str__(self) -> str:
        return "\n".join(self.night.faults)


def dates_between(first: dt.date | None, last: dt.date | None, every: str = "1d") -> list[dt.date | None]:
    """Return the dates from `first` to `last`, in steps. None stands for the log's newest complete window."""
    try:
        step = TypeAdapter(Days).validate_python(every)
    except ValidationError as error:
        raise InputError(f"--every: {error.errors()[0]['ctx']['error']}") from None
    if last is None and step > 1:
        raise InputError("--every steps through a range of dates. Give one with --date and --until.")
    if last is None:
        return [first]
    if first is None:
        raise InputError("--until ends a range of dates. Start it with --date.")
    if not 0 <= (last - first).days < MAX_DATES:
        raise InputError(f"--until {last} must be from 0 to {MAX_DATES:,} days after --date {first}.")
    return [first + dt.timedelta(days=day) for day in range(0, (last - first).days + 1, step)]


def run_nightly(
    configuration: Configuration,
    dates: Sequence[dt.date | None],
    steps: Steps | None = None,
    scheduled_for: dt.datetime | None = None,
) -> Night:
    """Evaluate the dates and publish the results.

    With `scheduled_for`, in UTC, it is a scheduled run: None then stands for the date that closed by then.
    """
    steps = steps or Steps()
    with configuration.user_code.fresh_scorers():
        night = steps.run_group("Evaluating", evaluate_dates, configuration, dates, steps, scheduled_for)
    if Runs(configuration.warehouse_folder).all():  # also those that a killed night left unpublished
        _publish(configuration, steps, night)
        night.faults += send_outputs(configuration, steps)
    return night


def evaluate_dates(
    configuration: Configuration,
    dates: Sequence[dt.date | None],
    steps: Steps,
    scheduled_for: dt.datetime | None,
) -> Night:
    """Give each date a current run. Repeating it costs little, since committed dates are up to date."""
    night = Night()
    scheduled = scheduled_for is not None
    earlier = []
    with ExitStack() as stack:
        project = stack.enter_context(open_project(configuration, steps))
        night.notes += (
            f"{file} has changed, so `on_overwrite` removed {counted(events, 'stored event')}."
            for file, events in project.log.removed.items()
        )
        night.notes += project.log.marker_notes()
        if scheduled_for:
            dates = due = [date or project.calendar.newest_closed(scheduled_for) for date in dates]
            earlier = earlier_dates(project.runs, configuration.schedule, due[0])
        for date in progress.each("Evaluating dates", (*earlier, *dates)):
            if _is_aborted(project):
                stack.close()
                project = stack.enter_context(open_project(configuration, steps))
            if date and date in earlier:
                _look_back(project, date, night)
                continue
            window = run = None
            try:
                window = project.window(date)
                run = _bring_up_to_date(project, window, night, scheduled)
            except InputError as error:
                night.faults.append(f"{date}: {error}" if len(dates) > 1 else str(error))
    # A scheduled run of a log that has stopped has nothing to evaluate, and the most to tell.
    if window and (run or scheduled):
        night.alerts = log_alerts(project, window) + (model_alerts(project.runs, run) if run else [])
    return night


def _is_aborted(project: Project) -> bool:
    """Return whether the store's transaction has ended, as when the user's SQL failed on one date's rows."""
    try:
        project.store.connection.execute("select 1").fetchall()
    except duckdb.TransactionException:
        return True
    return False


def _publish(configuration: Configuration, steps: Steps, night: Night) -> None:
    try:
        store_experiments(configuration.warehouse_folder, read_experiments(configuration))
    except InputError as error:  # The results do not rest on them.
        night.faults.append(f"[experiments] was not read. {error}")
    night.notes += publish_tables(configuration, steps)
    try:
        night.report = publish_report(configuration, steps)
    except InputError as error:  # The results and the alerts are still worth telling.
        night.faults.append(str(error))


def _bring_up_to_date(project: Project, window: Window, night: Night, scheduled: bool) -> Run:
    project.timeline.refuse_empty(window)
    entrants = _entrants(project, window.date, scheduled)
    entrants.accepted()
    nightly = NightlyDate(project, window, entrants)
    current = project.runs.current(window.date)
    run = nightly.revise(current, keep_models=scheduled) if current else nightly.evaluate()
    if run == current:
        project.store.commit()
        night.unchanged.append(window.date)
    night.runs.append(run)
    if refusals := refusals_of(run):
        night.faults.append(f"{window.date}: {describe_refusals(refusals)}")
    return run


def _look_back(project: Project, date: dt.date, night: Night) -> None:
    """Catch the date up if it was missed, or restate it if its inputs changed."""
    current = project.runs.current(date)
    if not current and date > project.timeline.last_day:
        return  # The log has stopped, and the night's own date says so once.
    done = "restated" if current else "caught up"
    try:
        nightly = NightlyDate(project, project.window(date), _entrants(project, date, scheduled=True))
        run = nightly.restate(current) if current else nightly.evaluate()
    except InputError as error:
        night.notes.append(f"{date} was not {done}. {error}")
        return
    if run != current:
        night.runs.append(run)
        night.looked_back += 1
        night.notes.append(f"{date} was {done}. {describe_refusals(refusals_of(run))}".strip())


def _entrants(project: Project, date: dt.date, scheduled: bool) -> Entrants:
    configuration = project.configuration
    entrants = find_entrants(expected_on(configuration, date), configuration, date)
    entrants.baselines = configuration.baselines
    if scheduled:
        refuse_overwritten(entrants, project.runs, date)
    return entrants
