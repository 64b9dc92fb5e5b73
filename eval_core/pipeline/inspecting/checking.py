"""How every input is read, for a person to look over before trusting a number."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from eval_core.configuration import Configuration
from eval_core.engine.coded_split import CodedSplit
from eval_core.engine.driver import score
from eval_core.engine.entrants import describe_refusals
from eval_core.engine.models import Declaration, Model
from eval_core.engine.quality import quality_rows
from eval_core.engine.scoring import Plan
from eval_core.errors import InputError
from eval_core.events.calendar import Timeline, Window
from eval_core.events.loading import LoadReport
from eval_core.gate.checks import unbounded_loss
from eval_core.gate.power import Advice, advise, smallest_detectable_loss
from eval_core.metrics.names import Metric, parse_metrics
from eval_core.pipeline.experiment_input import read_experiments
from eval_core.pipeline.gating.questions import Questions
from eval_core.pipeline.project import Project, open_project
from eval_core.pipeline.scoring.declared import expected_on, find_entrants
from eval_core.pipeline.scoring.log_origin import LogOrigin
from eval_core.pipeline.scoring.on_disk import OnDisk
from eval_core.pipeline.scoring.planning import nightly_plan, plan_for
from eval_core.pipeline.scoring.workspace import Workspace
from eval_core.results.few_scored import few_scored
from eval_core.results.findings import Finding, IncompleteWindow, StepInHits
from eval_core.results.noticing import notable_counts, step_in_hits
from eval_core.results.view import IS_UNSAMPLED
from eval_core.tasks import Task


@dataclass(frozen=True)
class ModelCheck:
    """How one model was read, and what a gate could detect against it."""

    declaration: Declaration | None  # None for a baseline
    counts: dict[str, int]
    reading: str | None  # which column has which role
    value: float  # about its mean of the gate's metric
    detectable_loss: float | None  # as a baseline of the gate, on one window
    advice: Advice | None


@dataclass(frozen=True)
class OutcomeSize:
    users: int
    pairs: int
    grades: float  # their sum


@dataclass
class Checked:
    """As much as could be read. `faults` says what stopped the rest."""

    log: LoadReport
    timeline: Timeline
    event_kinds: pl.DataFrame
    window: Window | None = None
    counts: dict[str, int] = field(default_factory=dict)  # of the split
    grades: pl.DataFrame = field(default_factory=pl.DataFrame)  # how many `pairs` have each `grade`
    outcomes: dict[str, OutcomeSize] = field(default_factory=dict)
    attributes: list[str] = field(default_factory=list)  # of the items
    models: dict[str, ModelCheck] = field(default_factory=dict)
    refused: list[str] = field(default_factory=list)  # the models that could not be read
    steps_in_hits: list[StepInHits] = field(default_factory=list)  # what the search for leaks found
    gate_metric: str | None = None  # None if [gate] is at fault
    experiments: pl.DataFrame | None = None
    faults: list[str] = field(default_factory=list)

    @property
    def log_counts(self) -> dict[str, int]:
        return self.log.counts | {"events_in_future": self.timeline.events_in_future}

    def findings(self, task: Task) -> list[Finding]:
        """Return what a night would say of these inputs, the routine counts too."""
        findings: list[Finding] = []
        if self.counts and (few := few_scored(task, self.log_counts | self.counts)):
            findings.append(few)
        findings += self.steps_in_hits
        if self.window and self.window.incomplete_because:
            findings.append(IncompleteWindow(because=self.window.incomplete_because))
        counts: dict[str | None, dict[str, int]] = {None: self.log_counts | self.counts}
        counts |= {name: model.counts for name, model in self.models.items() if model.declaration}
        quality = quality_rows(counts, task)
        return [*findings, *notable_counts(quality, type(task), has_catalogue=True)]


@dataclass(frozen=True)
class _CheckedOrigin(LogOrigin):
    """Notes the split as soon as it is cut, so that it is shown even if a later step fails."""

    checked: Checked

    def split_for(self, models: Sequence[Model], plan: Plan) -> CodedSplit:
        split = super().split_for(models, plan)
        self.checked.window = self.window
        self.checked.grades = _grades(split)
        self.checked.outcomes = {name: _size_of(split, name) for name in split.rules.outcomes}
        self.checked.attributes = split.catalogue.attributes.columns
        self.checked.counts = split.with_counts(self.user_labels(split).counts).counts
        nightly_plan(self.project.configuration).for_split(split)  # This raises what the night would.
        return split


def check_inputs(configuration: Configuration, date: dt.date | None) -> Checked:
    """Read the log and every model as a night would, and keep nothing."""
    with open_project(configuration) as project, project.workspace() as workspace:
        checked = Checked(project.log, project.timeline, project.event_kinds)
        try:
            _check_date(checked, project, project.window(date), workspace)
        except InputError as error:
            checked.faults.append(str(error))
    try:
        checked.experiments = read_experiments(configuration)
    except InputError as error:
        checked.faults.append(str(error))
    return checked


def _check_date(checked: Checked, project: Project, window: Window, workspace: Workspace) -> None:
    configuration = project.configuration
    entrants = find_entrants(expected_on(configuration, window.date), configuration, window.date)
    entrants = replace(entrants, baselines=("popular",), needed="none")
    metric = configuration.gate.metric
    try:
        Questions.of(configuration.gate, configuration)
        checked.gate_metric = metric
    except InputError as error:  # The models can still be looked over.
        checked.faults.append(str(error))
        metric = configuration.evaluation.metrics[0]
    plan = plan_for(configuration, parse_metrics(metric))
    origin = _CheckedOrigin(project, window, workspace.folder, checked)
    scores = score(origin, entrants, plan, OnDisk(project, workspace))

    tables = scores.tables
    leaks = [] if tables.leaks is None else tables.leaks.rows(named=True)
    checked.steps_in_hits = [
        step_in_hits(row) for row in leaks if row["message"] and row["model"] in entrants.models
    ]
    value = pl.nth(-1)
    by_user = (
        workspace.scan("values")
        .filter(IS_UNSAMPLED)
        .group_by("model", "user_id")
        .agg(sum=value.sum(), requests=value.count())
        .filter(pl.col("requests") > 0)
        .collect()
    )
    for name, model in scores.scoring.models.items():
        declaration = entrants.models[name].declaration if name in entrants.models else None
        rows = by_user.filter(model=name)
        mean = float(rows["sum"].sum()) / max(1, int(rows["requests"].sum()))
        loss, advice = _power(rows, plan.metrics[0], project, window)
        checked.models[name] = ModelCheck(declaration, tables.counts[name], model.reading, mean, loss, advice)
    checked.refused = list(entrants.refusals)
    if entrants.refusals:
        checked.faults.append(describe_refusals(entrants.refusals))


def _power(
    by_user: pl.DataFrame, metric: Metric, project: Project, window: Window
) -> tuple[float | None, Advice | None]:
    """Return the loss that a gate could detect against these values, and the settings that would suit it."""
    if by_user.is_empty():
        return None, None
    configuration = project.configuration
    sums = by_user["sum"].to_numpy()
    requests = by_user["requests"].to_numpy().astype(float)
    weights = None
    if configuration.evaluation.average == "user":
        sums = sums / requests
    else:
        weights = requests
    if not metric.is_share and sums.any():
        # The advice counts in units of what the gate's made-up user loses.
        sums = sums / unbounded_loss(sums.max(), np.ones(1) if weights is None else weights)
    windows = (window.date - project.timeline.first_day).days // configuration.evaluation.window
    advice = advise(sums, weights, configuration.gate.margin, windows)
    return smallest_detectable_loss(sums, weights=weights), advice


def _grades(split: CodedSplit) -> pl.DataFrame:
    by_batch = (
        pl.DataFrame(np.unique(batch.grade, return_counts=True), ["grade", "pairs"]) for batch in split
    )
    return pl.concat(by_batch).group_by("grade").sum().sort("grade")


def _size_of(split: CodedSplit, outcome: str) -> OutcomeSize:
    users = pairs = 0
    grades = 0.0
    for whole_batch in split:
        batch = whole_batch.of_outcome(outcome)
        users += len(np.unique(batch.users[batch.is_scored]))
        pairs += len(batch.relevant)
        grades += float(batch.grade.sum())
    return OutcomeSize(users, pairs, grades)
