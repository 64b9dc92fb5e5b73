"""From the gate's options to a decision: find the models, score them on a backtest, apply the rules."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from eval_core.configuration import Configuration
from eval_core.engine.models import BaselineModel, Model, Needs
from eval_core.engine.scoring import Plan
from eval_core.events.calendar import Window
from eval_core.gate.decision import Decision
from eval_core.pipeline import progress
from eval_core.pipeline.content_key import DIGEST, ContentKey
from eval_core.pipeline.gating.deciding import conclude
from eval_core.pipeline.gating.gate_options import BASELINE, CANDIDATE, REFERENCE, Entry, GateOptions
from eval_core.pipeline.gating.pairing import RANDOM, WindowEvidence
from eval_core.pipeline.gating.questions import Questions
from eval_core.pipeline.gating.shipment import Shipment
from eval_core.pipeline.gating.verdict import Judged, Verdict
from eval_core.pipeline.project import open_project
from eval_core.pipeline.scoring.declared import find_entrants
from eval_core.pipeline.scoring.log_split import split_log
from eval_core.pipeline.steps import Steps
from eval_core.pipeline.stored_backtest import Evidence, StoredBacktest


@dataclass(frozen=True)
class Trial:
    """One call of the gate."""

    configuration: Configuration
    options: GateOptions
    steps: Steps
    folder: Path  # holds what recipes train, for as long as the caller needs it
    has_warehouse: bool  # An invalid verdict must not make one.


def judge(trial: Trial, verdict: Verdict) -> Decision:
    """Return the decision, and note on `verdict` what is being judged. Bad input raises."""
    configuration, options = trial.configuration, trial.options
    verdict.rules = rules = options.rules(configuration.gate)
    questions = Questions.of(rules, configuration)
    entries = options.entries(configuration)
    if REFERENCE in entries:
        verdict.reference = Judged(entries[REFERENCE].name)

    with open_project(configuration, trial.steps) as project, project.workspace() as workspace:
        last = project.window(verdict.date)
        verdict.date = last.date
        backtest = StoredBacktest(project, last, rules.windows, workspace)
        # Every window is looked over before any is scored.
        models = {window.date: find_models(entries, configuration, window) for window in backtest.windows}
        plan = questions.plan(configuration)
        keys = {window.date: ContentKey.of(project, window, plan) for window in backtest.windows}
        verdict.data_fingerprint = keys[last.date].split
        newest = models[last.date]
        for role, judged in verdict.by_role.items():
            judged.note(newest[role], last)
        shipment = None
        if options.checks_fresh:
            shipment = Shipment(project, options, newest[CANDIDATE], last, trial.folder)
            newest[CANDIDATE] = shipment.judged

        windows = [
            _gather(backtest, window, models[window.date], questions, plan, keys[window.date])
            for window in progress.each("Scoring windows", backtest.windows)
        ]
        newest_split = partial(split_log, project, last, workspace.within().folder, Needs())
        decision = conclude(windows, newest, questions, verdict, newest_split, trial.steps)
        if shipment and decision.verdict != "invalid":
            decision = shipment.check(decision, verdict)
        if trial.has_warehouse or decision.verdict != "invalid":
            backtest.commit()
        for role, judged in verdict.by_role.items():
            judged.run_id = backtest.run_id(windows[-1].models[role])
        return decision


def find_models(
    entries: Mapping[str, Entry], configuration: Configuration, window: Window
) -> dict[str, Model]:
    """Return the compared models by role, `random`, and each fallback that has to be searched for a leak."""
    declared = {entry.name: entry.settings for entry in entries.values() if entry.settings}
    found = replace(find_entrants(declared, configuration, window.date), needed="all").accepted()
    models = {
        role: found.get(entry.name) or BaselineModel(label=entry.name) for role, entry in entries.items()
    }
    if configuration.gate.find_leaks:
        for model in found.values():
            for fallback in model.chain[1:]:
                if fallback.could_leak and fallback.name not in found:
                    models[f"fallback {fallback.name}"] = fallback
    return models | {RANDOM: BaselineModel(label=RANDOM)}


def _gather(
    backtest: StoredBacktest,
    window: Window,
    models: Mapping[str, Model],
    questions: Questions,
    plan: Plan,
    key: ContentKey,
) -> WindowEvidence:
    """Return the evidence of the models, by role."""
    by_name = {model.name: model for model in models.values()}

    def by_role(found: Mapping[str, Evidence]) -> WindowEvidence:
        evidence = {role: found[model.name] for role, model in models.items()}
        return WindowEvidence(window, evidence, backtest.project.configuration)

    # Digests only matter where two models have equal values, so stored values may do without them.
    stored = backtest.stored(window, by_name, key.without(DIGEST))
    if stored.keys() == by_name.keys():
        evidence = by_role(stored)
        if not any(
            evidence.lacks_digests(questions.all, role) for role in models.keys() & {BASELINE, REFERENCE}
        ):
            return evidence
    return by_role(backtest.score(window, by_name, plan, key))
