"""The one way from models to results: train, cut the split, bind, and score its batches.

Python, `score`, the night, `check` and the gate all call `score`. They differ in the origin and the runner.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import polars as pl

from eval_core.engine.coded_split import CodedSplit
from eval_core.engine.entrants import Entrants
from eval_core.engine.models import BaselineModel, BoundModel, Model
from eval_core.engine.models.model import FolderFor
from eval_core.engine.origin import Origin, UserLabels
from eval_core.engine.runners import Runner
from eval_core.engine.scoring import Plan, Scoring, Tables, Totals
from eval_core.errors import InputError
from eval_core.metrics.segments import without_small_segments


@dataclass(frozen=True)
class Scores:
    """All that one call of `score` gives."""

    scoring: Scoring
    tables: Tables
    user_labels: UserLabels | None  # if users were segmented

    @property
    def judged_users(self) -> pl.DataFrame:
        """A row for each user whom some metric judges, with their segments."""
        split = self.scoring.split
        labels = self.user_labels or UserLabels.by_activity(split)
        return labels.rows.filter(split.users["is_judged"])


def score(origin: Origin, entrants: Entrants, plan: Plan, runner: Runner) -> Scores:
    """Score the entrants and their baselines. Models at fault are added to the entrants' refusals."""
    split, models = prepare(origin, entrants, plan, runner)
    plan = plan.for_split(split)
    labels = segments = None
    if plan.segments_users and split.catalogue.has_history is not None:
        labels = origin.user_labels(split)
        segments = without_small_segments(labels.rows.drop("user_id"), split.users["is_scored"])
        split = split.with_counts(labels.counts)

    # Some faults show only while scoring. The rest is then scored again, so that no table holds a trace.
    while True:
        scoring = Scoring(split, models, plan, segments)
        totals = runner.score_batches(scoring)
        models = _reviewed(scoring.models, totals, entrants)
        if models == scoring.models:
            return Scores(scoring, Tables(scoring, totals), labels)


def prepare(
    origin: Origin, entrants: Entrants, plan: Plan, runner: Runner
) -> tuple[CodedSplit, dict[str, BoundModel]]:
    """Train the recipes, cut the split, and bind the accepted models and the baselines to it."""
    trainer = _Trainer(origin)
    for name, model in entrants.accepted().items():
        with entrants.refusing(name):
            entrants.models[name] = trainer.trained(model)
    models = entrants.accepted()
    baselines = [BaselineModel(label=name) for name in entrants.baselines if name not in entrants.names]
    split = origin.split_for([*models.values(), *baselines], plan)

    binder = _Binder(split, runner)
    bound = {}
    for name, model in models.items():
        with entrants.refusing(name):
            bound[name] = binder.bound(name, model)
    entrants.accepted()
    return split, bound | {baseline.label: baseline.bind(split, runner.folder_for) for baseline in baselines}


class _Trainer:
    """Trains each recipe once, though it may also be another model's fallback."""

    def __init__(self, origin: Origin) -> None:
        self._origin = origin
        self._trained: dict[Hashable, Model] = {}

    def trained(self, model: Model) -> Model:
        fallback = self.trained(model.fallback) if model.fallback else None
        if model.identity not in self._trained:
            self._trained[model.identity] = model.trained(self._origin)
        return replace(self._trained[model.identity], fallback=fallback)


class _Binder:
    """Reads each model once, though it may also be another's fallback."""

    def __init__(self, split: CodedSplit, runner: Runner) -> None:
        self._split = split
        self._runner = runner
        self._read: dict[Hashable, BoundModel] = {}

    def bound(self, name: str, model: Model) -> BoundModel:
        if model.identity not in self._read:
            self._read[model.identity] = self._runner.run(
                f"Reading {name}", read_model, model, self._split, self._runner.folder_for
            )
        fallback = self._bound_fallback(model.fallback) if model.fallback else None
        return replace(self._read[model.identity], fallback=fallback)

    def _bound_fallback(self, fallback: Model) -> BoundModel:
        try:
            return self.bound(fallback.name, fallback)
        except InputError as error:
            if not fallback.declaration:  # The message already says which argument it is about.
                raise
            raise InputError(f"Its fallback '{fallback.name}' cannot be read. {error}") from None


def read_model(model: Model, split: CodedSplit, folder_for: FolderFor) -> BoundModel:
    """Bind a model to a split, without its fallback."""
    if model.declaration and model.candidates and not split.task.candidates.is_catalogue:
        raise InputError(
            f"The model declares `candidates`, but under the task '{split.task.name}' the candidates are the items "
            "that were shown. Remove `candidates` from the model's settings."
        )
    bound = model.bind(split, folder_for)
    return replace(bound, candidates=model.candidates, sampled=model.sampled, is_recipe=model.is_recipe)


def _reviewed(bound: dict[str, BoundModel], totals: Totals, entrants: Entrants) -> dict[str, BoundModel]:
    """Refuse the models whose faults showed during scoring, and return the others as they are to be scored."""
    for name, error in totals.refusals.items():
        if name not in entrants.models:
            raise error
        entrants.refuse(name, error)
    reviewed = dict(bound)
    for name, model in entrants.accepted().items():
        with entrants.refusing(name):
            model.check_unchanged()
            if not totals.refusals:  # Otherwise the totals are not whole.
                reviewed[name] = model.reviewed(bound[name], totals.pattern(name), totals.counts(name))
    entrants.accepted()
    return {name: model for name, model in reviewed.items() if name not in entrants.refusals}
