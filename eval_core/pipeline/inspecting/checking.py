"""How every input is read, for a person to look over before trusting a number."""

import datetime as dt
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from eval_core.configuration import Configuration
from eval_core.engine.scoring import BatchScorer, Plan
from eval_core.errors import InputError
from eval_core.events.calendar import Timeline, Window
from eval_core.events.loading import LoadReport
from eval_core.gate.power import smallest_detectable_loss
from eval_core.metrics.names import Metric
from eval_core.pipeline.inspecting.inspection import Inspection, split_for_inspection
from eval_core.pipeline.project import open_project
from eval_core.pipeline.scoring.preparation import check_candidate_sets
from eval_core.pipeline.scoring.sources import Source, expected_on
from eval_core.pipeline.scoring.split import Split
from eval_core.ranking.candidates import FULL
from eval_core.ranking.patterns import ListPattern


@dataclass(frozen=True)
class ModelCheck:
    source: Source | None  # None for `popular`
    counts: dict[str, int]
    detectable_loss: float | None  # as a baseline of the gate


@dataclass
class Checked:
    """As much as could be read. `faults` says what stopped the rest."""

    log: LoadReport
    timeline: Timeline
    event_kinds: pl.DataFrame
    window: Window | None = None
    split: Split | None = None
    models: dict[str, ModelCheck] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)


def check_inputs(configuration: Configuration, date: dt.date | None) -> Checked:
    with open_project(configuration) as project:
        checked = Checked(project.log, project.timeline, project.event_kinds)
        try:
            with split_for_inspection(project, date) as inspection:
                checked.window, checked.split = inspection.window, inspection.split
                for name in (*expected_on(configuration, inspection.window.date), "popular"):
                    try:
                        checked.models[name] = _check_model(inspection, name)
                    except InputError as error:
                        checked.faults.append(f"The model '{name}' is refused. {error}")
        except InputError as error:
            checked.faults.append(str(error))
    return checked


def _check_model(inspection: Inspection, name: str) -> ModelCheck:
    source, gate = inspection.source(name), inspection.project.configuration.gate
    counts, pattern, values = Counter(inspection.read(source) if source else {}), ListPattern(), []
    plan = Plan(inspection.models.catalogue, (Metric.parse(gate.metric),), (), seed=0)
    sets = source.settings.candidates if source else None
    for number, batch in inspection.scored_batches():
        with inspection.ranker(name, source, number) as ranker:
            scorer = BatchScorer(batch, plan)
            scored = scorer.score_candidate_sets(ranker, sets) if sets else scorer.score(ranker)
        counts.update(scored.counts)
        values.append(scored.values[sets or FULL].value[0])
        if source and source.kind == "lists":
            pattern += ListPattern.of(batch, scored.placements)
    if source:
        check_candidate_sets(source, pattern, counts)
    return ModelCheck(source, counts, None if sets else smallest_detectable_loss(np.concatenate(values)))
