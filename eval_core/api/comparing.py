"""One call of `compare`: its arguments become entrants, and the driver scores them."""

import warnings
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any

from eval_core.api.options import Options
from eval_core.api.origins import KeptOrigin
from eval_core.api.results import Comparison
from eval_core.engine.driver import score
from eval_core.engine.entrants import Entrants, StrictEntrants
from eval_core.engine.models import BaselineModel, Model, as_model, with_fallbacks
from eval_core.engine.runners import InMemory
from eval_core.engine.scoring import Plan
from eval_core.errors import InputError, suggestion
from eval_core.readers.inputs import Inputs
from eval_core.results.scored_run import RunInMemory
from eval_core.tasks.baselines import RESERVED

# A warning points at the caller of `Split.compare` or its like.
_CALLER = 3


def compare_on(origin: KeptOrigin, given: Mapping[str, Any], options: Options, plan: Plan) -> Comparison:
    if not isinstance(given, Mapping):
        raise InputError('The models need names. Give a dictionary, such as {"als": lists}.')
    inputs = copy(origin.inputs)
    inputs.readings = dict(inputs.readings)  # Those of this call's models are no part of the split.
    models = {name: _model(origin, inputs, name, model) for name, model in given.items()}
    baselines = _baseline_names(origin, options, given)
    if not models and not baselines:
        raise InputError("There is no model to score. Pass at least one.")
    if options.fallback is None:
        models = _with_usual_fallbacks(origin, models)
    else:
        fallback = None if options.fallback is False else _fallback(origin, inputs, options.fallback, models)
        models = {
            name: model if model is fallback else replace(model, fallback=fallback)
            for name, model in models.items()
        }

    if not any(model.could_leak for model in with_fallbacks(models.values())):
        plan = replace(plan, finds_leaks=False)

    run = score_in_memory(origin, StrictEntrants(models, baselines), plan)
    inputs.refuse_unused_names()
    comparison = Comparison(
        run,
        origin.has_catalogue,
        inputs.readings,
        origin.incomplete_because,
    )
    if plan.finds_leaks:
        for step in comparison.view.leak_steps:
            if step["suspected"]:
                warnings.warn(step["message"], stacklevel=_CALLER)
    return comparison


def score_in_memory(origin: KeptOrigin, entrants: Entrants, plan: Plan) -> RunInMemory:
    with InMemory() as runner:
        return RunInMemory(score(origin, entrants, plan, runner), runner.kept)


def _model(origin: KeptOrigin, inputs: Inputs, name: str, given: Any) -> Model:
    """Tell the name of a known model or of a baseline from a path or an object."""
    if isinstance(given, str) and given in origin.model_names:
        return origin.known_model(given)
    if isinstance(given, str) and given in origin.possible_baselines:
        return BaselineModel(label=given)
    return as_model(given, name, inputs)


def _baseline_names(origin: KeptOrigin, options: Options, models: Mapping[str, Any]) -> tuple[str, ...]:
    asked = origin.usual_baselines if options.baselines is True else options.baselines or ()
    names = (asked,) if isinstance(asked, str) else tuple(asked)
    for name in names:
        if name not in origin.possible_baselines:
            raise InputError(
                f"This split has no baseline '{name}'. {suggestion(name, origin.possible_baselines)}"
            )
        if name in models and name in RESERVED:
            raise InputError(f"'{name}' is the name of a baseline. Give that model another name.")
    return names


def _fallback(origin: KeptOrigin, inputs: Inputs, given: Any, models: Mapping[str, Model]) -> Model:
    if isinstance(given, str):
        if given in models:
            return models[given]
        known = [*models, *origin.model_names, *origin.possible_baselines]
        looks_like_a_path = "." in given or "/" in given
        if given not in known and not looks_like_a_path:
            raise InputError(
                f"The fallback '{given}' is neither a model nor a baseline. {suggestion(given, known)}"
            )
    return _model(origin, inputs, "fallback", given)


def _with_usual_fallbacks(origin: KeptOrigin, models: dict[str, Model]) -> dict[str, Model]:
    """Give each object the fallback that it would have in production, as the gate does.

    That is the fallback of the known model of its name, or else the one that all compared known models share.
    """
    known = [model for model in models.values() if model.declaration]
    do_agree = len({model.declared.settings.fallback for model in known}) == 1
    shared = known[0].fallback if do_agree else None
    served = dict(models)
    for name, model in models.items():
        if not model.declaration and not isinstance(model, BaselineModel):
            fallback = origin.usual_fallback(name) if name in origin.model_names else shared
            served[name] = replace(model, fallback=fallback)
    return served
