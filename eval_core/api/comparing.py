"""One call of `compare`: its models are trained, checked against the split, and scored."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from eval_core.api.default_catalogue import with_factors_items
from eval_core.api.options import Options
from eval_core.api.origins import Origin
from eval_core.api.recipes import trained
from eval_core.api.results import Comparison
from eval_core.engine.models import (
    Model,
    answers_requests,
    baseline_model,
    function_model,
    lists_model,
    scorer_model,
)
from eval_core.engine.scoring import Plan, Scoring, Tables, score_split
from eval_core.engine.scoring.plan import PASS_HISTORY
from eval_core.engine.split import CodedSplit
from eval_core.engine.top_k import TopK
from eval_core.errors import InputError, suggestion
from eval_core.hiding import redact
from eval_core.metrics.segments import without_small_segments
from eval_core.ranking.candidates import SHOWN
from eval_core.ranking.factors import Factors
from eval_core.readers.factors import is_factor_file, read_factors
from eval_core.readers.tables.table import Table
from eval_core.tasks.baselines import RESERVED

# Lists are held in memory up to this many rows in all, and in temporary files beyond.
ROWS_IN_MEMORY = 40_000_000


@dataclass(frozen=True)
class _Baseline:
    name: str


@dataclass(frozen=True)
class _Configured:
    name: str


@dataclass(frozen=True, eq=False)
class _Given:
    label: str  # what messages call it
    model: Any  # of any kind but a recipe


def compare_on(origin: Origin, models: Mapping[str, Any], options: Options, plan: Plan) -> Comparison:
    given = {name: _resolved(origin, name, model) for name, model in models.items()}
    baselines = {
        name: _resolved(origin, name, _Baseline(name)) for name in _baseline_names(origin, options, models)
    }
    if not given and not baselines:
        raise InputError("There is no model to score. Pass at least one.")
    fallback = _fallback(origin, options.fallback, given)
    entries = [*given.values(), *baselines.values(), *filter(None, [fallback])]
    split = _split_for(origin, entries, plan)
    with _Reader(origin, split) as reader:
        read = {entry: reader.read(entry) for entry in dict.fromkeys(entries)}
        origin.inputs.refuse_unused_names()
        ready = {name: read[entry] for name, entry in (given | baselines).items()}
        if fallback:
            ready |= {
                name: replace(read[entry], fallback=read[fallback])
                for name, entry in given.items()
                if entry is not fallback
            }
        return _scored(origin, split, ready, plan.for_split(split))


def _resolved(origin: Origin, name: str, model: Any) -> _Given:
    """Train a recipe, read a file of factors, and tell a model's or a baseline's name from a path."""
    if isinstance(model, str) and model in origin.model_names:
        return _Given(name, _Configured(model))
    if isinstance(model, str) and model in origin.possible_baselines:
        return _Given(name, _Baseline(model))
    if is_factor_file(model):
        return _Given(redact(str(model)), read_factors(str(model)))
    return _Given(name, trained(model, name, origin.history))


def _baseline_names(origin: Origin, options: Options, models: Mapping[str, Any]) -> list[str]:
    asked = origin.usual_baselines if options.baselines is True else options.baselines or ()
    names = [asked] if isinstance(asked, str) else list(asked)
    for name in names:
        if name not in origin.possible_baselines:
            raise InputError(
                f"This split has no baseline '{name}'. {suggestion(name, origin.possible_baselines)}"
            )
        if name in models and name in RESERVED:
            raise InputError(f"'{name}' is the name of a baseline. Give that model another name.")
    return [name for name in names if name not in models]


def _fallback(origin: Origin, fallback: Any, given: Mapping[str, _Given]) -> _Given | None:
    known = [*given, *origin.model_names, *origin.possible_baselines]
    if isinstance(fallback, str) and fallback in given:
        return given[fallback]
    if isinstance(fallback, str) and fallback not in known and not {".", "/"} & set(fallback):
        raise InputError(f"The fallback cannot be '{fallback}'. {suggestion(fallback, known)}")
    return None if fallback is None else _resolved(origin, "fallback", fallback)


def _split_for(origin: Origin, entries: list[_Given], plan: Plan) -> CodedSplit:
    """Return the split with all that these models need."""
    baselines, contexts = set(), False
    for model in (entry.model for entry in entries):
        if isinstance(model, _Baseline):
            baselines.add(model.name)
        elif isinstance(model, _Configured):
            standby, has_function = origin.needs(model.name)
            baselines, contexts = baselines | {*standby}, contexts or has_function
        contexts |= answers_requests(model)
    split = origin.split(baselines, contexts=contexts)
    needs_history = baselines - {"random"} or any(sampling.kind == "popular" for sampling in plan.samplings)
    if needs_history and split.catalogue.has_history is None:
        raise InputError(f"Popularity comes from the history, and none was given. {PASS_HISTORY}")
    if origin.has_catalogue:
        return split
    models = {entry.label: entry.model for entry in entries if not isinstance(entry.model, _Baseline)}
    return with_factors_items(split, models, plan, has_baselines=bool(baselines))


def _scored(origin: Origin, split: CodedSplit, models: dict[str, Model], plan: Plan) -> Comparison:
    labels = None
    if plan.segmented and split.catalogue.has_history is not None:
        labels = without_small_segments(origin.labels(split), split.users["is_scored"])
    scoring = Scoring(split, models, plan, labels)
    totals, rows = score_split(scoring)
    for error in totals.refusals.values():
        raise error
    # Lists that hold only given candidates keep their value, under a name that says so.
    if named := {name: own for name, pattern in totals.patterns.items() if (own := pattern.candidates)}:
        renamed = {name: replace(models[name], candidates=own, fallback=None) for name, own in named.items()}
        return _scored(origin, split, models | renamed, plan)
    return Comparison(
        scoring, Tables(scoring, totals), rows["values"], origin.has_catalogue, dict(origin.inputs.readings)
    )


class _Reader(ExitStack):
    """Reads models for a split. Their temporary files last until it is closed."""

    def __init__(self, origin: Origin, split: CodedSplit) -> None:
        super().__init__()
        self._origin, self._split, self._rows = origin, split, 0

    def read(self, given: _Given) -> Model:
        model, split = given.model, self._split
        if isinstance(model, _Baseline):
            return baseline_model(model.name)
        if isinstance(model, _Configured):
            return self._origin.read(model.name, split, self._new_folder())
        if answers_requests(model):
            name = f"The function {getattr(model, '__name__', given.label)}"
            return function_model(model, name, split, self._folder_for)
        if isinstance(model, Factors) or callable(model):
            return scorer_model(lambda: model, given.label, split)
        if isinstance(model, TopK):
            return lists_model(model.table(given.label), split, self._folder_for)
        if isinstance(model, Table):  # the truth's own rows, which need no matching with what was shown
            return replace(lists_model(model, split, self._folder_for), candidates=SHOWN)
        with self._origin.inputs.open(model, "lists", given.label) as table:
            return lists_model(table, split, self._folder_for)

    def _folder_for(self, rows: int) -> Path | None:
        self._rows += rows
        return self._new_folder() if self._rows > ROWS_IN_MEMORY else None

    def _new_folder(self) -> Path:
        return Path(self.enter_context(TemporaryDirectory(prefix="nightrank-")))
