"""How every input is read, for a person to look over before trusting a number."""

import datetime as dt
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from eval_core.configuration import Configuration
from eval_core.engine.scoring import Plan, Scoring
from eval_core.engine.split import CodedSplit
from eval_core.errors import InputError
from eval_core.events.calendar import Timeline, Window
from eval_core.events.loading import LoadReport
from eval_core.gate.power import Advice, advise, smallest_detectable_loss
from eval_core.metrics.names import parse_metrics
from eval_core.pipeline.project import Project, open_project
from eval_core.pipeline.scoring.batches import score_models
from eval_core.pipeline.scoring.preparation import Entrants, describe_refusals, prepare
from eval_core.pipeline.scoring.segments import label_users
from eval_core.pipeline.scoring.sources import Source, expected_on
from eval_core.pipeline.scoring.workspace import Workspace


@dataclass(frozen=True)
class ModelCheck:
    source: Source | None  # None for a baseline
    counts: dict[str, int]
    reading: str | None
    leak: str | None  # the step that the search found
    detectable_loss: float | None  # as a baseline of the gate, on one window
    advice: Advice | None


@dataclass
class Checked:
    """As much as could be read. `faults` says what stopped the rest."""

    log: LoadReport
    timeline: Timeline
    event_kinds: pl.DataFrame
    window: Window | None = None
    counts: dict[str, int] = field(default_factory=dict)  # of the split
    grades: pl.DataFrame = field(default_factory=pl.DataFrame)  # how many `pairs` have each `grade`
    attributes: list[str] = field(default_factory=list)  # of the items
    models: dict[str, ModelCheck] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)


def check_inputs(configuration: Configuration, date: dt.date | None) -> Checked:
    with open_project(configuration) as project, project.workspace() as workspace:
        checked = Checked(project.log, project.timeline, project.event_kinds)
        try:
            _check_date(checked, project, project.window(date), workspace)
        except InputError as error:
            checked.faults.append(str(error))
    return checked


def _check_date(checked: Checked, project: Project, window: Window, workspace: Workspace) -> None:
    configuration, gate = project.configuration, project.configuration.gate
    entrants = Entrants.find(expected_on(configuration, window.date), configuration, window.date)
    entrants.may_all_fail = True
    split, models = prepare(project, window, workspace.folder, entrants, ["popular"])
    checked.window, checked.grades, checked.attributes = (
        window,
        _grades(split),
        split.catalogue.attributes.columns,
    )
    checked.counts = split.counts | label_users(split.users, configuration, window)[1]
    segments = configuration.items.segments if configuration.items else ()
    Plan(parse_metrics(configuration.evaluation.metrics), item_attributes=segments).for_split(split)

    plan = Plan(parse_metrics(gate.metric), finds_leaks=gate.find_leaks).for_split(split)
    tables = score_models(project, Scoring(split, models, plan), workspace, entrants, keeps_relevance=False)
    leaks = {} if tables.leaks is None else dict(tables.leaks["model", "message"].rows())
    values = pl.scan_parquet(
        list(workspace.per_user_file("values", "").parent.iterdir()), glob=False, hive_partitioning=False
    )
    value = pl.nth(-1)
    by_user = (
        values.filter(candidates=split.candidates)
        .group_by("model", "user_id")
        .agg(sum=value.sum(), requests=value.count())
        .collect()
    )
    windows = (window.date - project.timeline.first_day).days // configuration.evaluation.window
    for name, source in (*entrants.standing().items(), ("popular", None)):
        own = by_user.filter(pl.col("requests") > 0, model=name)
        sums, requests = own["sum"].to_numpy(), own["requests"].to_numpy().astype(float)
        sums, weights = (
            (sums, requests) if configuration.evaluation.average == "request" else (sums / requests, None)
        )
        loss = smallest_detectable_loss(sums, weights=weights) if len(own) else None
        advice = advise(sums, weights, gate.margin, windows) if len(own) else None
        checked.models[name] = ModelCheck(
            source, tables.counts[name], models[name].reading, leaks.get(name), loss, advice
        )
    if entrants.refusals:
        checked.faults.append(describe_refusals(entrants.refusals))


def _grades(split: CodedSplit) -> pl.DataFrame:
    counted = (
        pl.DataFrame(np.unique(batch.grade, return_counts=True), ["grade", "pairs"]) for batch in split
    )
    return pl.concat(counted).group_by("grade").sum().sort("grade")
