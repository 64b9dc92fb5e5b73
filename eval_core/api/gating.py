"""One call of `Backtest.gate`: the command's rules, on splits and models that are in memory."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from eval_core.api.comparing import score_in_memory
from eval_core.api.windows import Windows, knows_its_dates
from eval_core.configuration import Configuration
from eval_core.engine.entrants import Entrants
from eval_core.engine.models import Model, Recipe, as_model
from eval_core.errors import InputError
from eval_core.events.calendar import Window, utc_now
from eval_core.gate.decision import Decision
from eval_core.pipeline.gating.deciding import conclude
from eval_core.pipeline.gating.gate_options import (
    BASELINE,
    CANDIDATE,
    REFERENCE,
    GateOptions,
    configured_entry,
    with_reference,
)
from eval_core.pipeline.gating.judging import find_models
from eval_core.pipeline.gating.pairing import WindowEvidence
from eval_core.pipeline.gating.questions import Questions
from eval_core.pipeline.gating.verdict import Judged, Verdict
from eval_core.pipeline.steps import Steps
from eval_core.pipeline.stored_backtest import Evidence
from eval_core.readers.inputs import Inputs


def gate_on(
    windows: Windows, candidate: Any, baseline: Any, names: tuple[str, str] | None, **rules: Any
) -> Verdict:
    """Return the verdict. `rules` are those of `[gate]` that the call sets."""
    configuration = windows.configuration
    given = {CANDIDATE: candidate, BASELINE: baseline}
    names = names or (_name_of(candidate, CANDIDATE), _name_of(baseline, BASELINE))
    options = GateOptions(*names, windows=len(windows.all), **rules)
    verdict = Verdict(Judged(names[0]), Judged(names[1]), date=windows.newest.date)
    try:
        verdict.rules = options.rules(configuration.gate)
        with configuration.user_code.fresh_scorers():
            verdict.decision = _judge(windows, given, verdict)
    except InputError as error:
        verdict.decision = Decision("invalid", (str(error),))
    verdict.issued_at = utc_now()
    return verdict


def _judge(windows: Windows, given: Mapping[str, Any], verdict: Verdict) -> Decision:
    configuration = windows.configuration
    assert verdict.rules
    questions = Questions.of(verdict.rules, configuration)
    by_date = {role: _by_date(windows, model, role) for role, model in given.items()}
    # Every window is looked over before any is scored.
    models = {
        window.date: _find_models({role: by_date[role][window.date] for role in given}, configuration, window)
        for window in windows.all
    }
    newest = models[windows.newest.date]
    if REFERENCE in newest:
        verdict.reference = Judged(newest[REFERENCE].name)
    for role, judged in verdict.by_role.items():
        judged.note(newest[role], windows.all[-1])

    windows.prepare([*given.values(), configuration.gate.reference])
    evidence = [_gather(windows, window, models[window.date], questions) for window in windows.all]
    return conclude(evidence, newest, questions, verdict, windows.newest.split, Steps())


def _by_date(windows: Windows, given: Any, role: str) -> dict[dt.date, Any]:
    if knows_its_dates(given):
        return windows.by_date(given, f"The {role}")
    if isinstance(given, str):  # a name, which the command takes whatever its `from` and `until`
        configured_entry(given, windows.configuration)
        return dict.fromkeys(windows.origins, given)
    raise InputError(
        f"Nothing says where the {role}'s training data ends, so a leak cannot be ruled out. Give a Recipe, or "
        "train a model on each split's history and give them by date: {split.date: model}."
    )


def _find_models(given: Mapping[str, Any], configuration: Configuration, window: Window) -> dict[str, Model]:
    """Return by role what the command would score, with each object in the place of a named model."""
    named = {
        role: name
        for role, name in given.items()
        if isinstance(name, str) and name in configuration.model_names
    }
    if len(set(named.values())) < len(named):
        raise InputError(f"'{named[CANDIDATE]}' cannot be its own baseline. Name another model.")
    entries = {role: configured_entry(name, configuration) for role, name in named.items()}
    models = find_models(with_reference(entries, configuration), configuration, window)
    # An object would be served in the place of the model that it is compared with.
    fallback = next((models[role].fallback for role in named), None)
    for role in given.keys() - named.keys():
        models[role] = replace(as_model(given[role], f"the {role}", Inputs()), fallback=fallback)
    return models


def _gather(
    windows: Windows, window: Window, models: Mapping[str, Model], questions: Questions
) -> WindowEvidence:
    """Score the models, and return their evidence by role."""
    configuration = windows.configuration
    entrants = Entrants({model.name: model for model in models.values()}, needed="all")
    run = score_in_memory(windows.origins[window.date], entrants, questions.plan(configuration))
    evidence = {role: Evidence(run, model.name) for role, model in models.items()}
    return WindowEvidence(window, evidence, configuration)


def _name_of(model: Any, role: str) -> str:
    return str(model) if isinstance(model, str | Recipe) else getattr(model, "__name__", f"the {role}")
