"""From the gate's options to a decision: find the models, score them on a backtest, apply the rules."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from eval_core.configuration import Configuration
from eval_core.configuration.gate_rules import GateRules
from eval_core.engine.models import BaselineModel, Model
from eval_core.engine.scoring import Plan
from eval_core.events.calendar import Window
from eval_core.gate.decision import Decision, decide
from eval_core.pipeline import progress
from eval_core.pipeline.backtest import Backtest, Evidence
from eval_core.pipeline.content_key import DIGEST, ContentKey
from eval_core.pipeline.gating.gate_options import BASELINE, CANDIDATE, REFERENCE, Entry, GateOptions
from eval_core.pipeline.gating.left_out import left_out_by_eligibility
from eval_core.pipeline.gating.pairing import RANDOM, WindowEvidence, guard_check, rival_check
from eval_core.pipeline.gating.perfect import perfect_value
from eval_core.pipeline.gating.questions import Questions
from eval_core.pipeline.gating.shipment import Shipment
from eval_core.pipeline.gating.verdict import Judged, Verdict
from eval_core.pipeline.project import open_project
from eval_core.pipeline.scoring.declared import find_entrants
from eval_core.pipeline.steps import Steps
from eval_core.stats.leaks import Leak, find_leak_in_any_outcome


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
    judged = {CANDIDATE: verdict.model, BASELINE: verdict.baseline}
    if REFERENCE in entries:
        judged[REFERENCE] = verdict.reference = Judged(entries[REFERENCE].name)

    with open_project(configuration, trial.steps) as project, project.workspace() as workspace:
        last = project.window(verdict.date)
        verdict.date = last.date
        backtest = Backtest(project, last, rules.windows, workspace)
        # Every window is looked over before any is scored.
        models = {window.date: _find_models(entries, configuration, window) for window in backtest.windows}
        plan = questions.plan(configuration)
        keys = {window.date: ContentKey.of(project, window, plan) for window in backtest.windows}
        verdict.data_fingerprint = keys[last.date].split
        newest = models[last.date]
        for role in entries:
            judged[role].note(newest[role], last)
        shipment = None
        if options.checks_fresh:
            shipment = Shipment(project, options, newest[CANDIDATE], last, trial.folder)
            newest[CANDIDATE] = shipment.judged

        windows = [
            _gather(backtest, window, models[window.date], questions, plan, keys[window.date])
            for window in progress.each("Scoring windows", backtest.windows)
        ]
        verdict.notes = [] if questions.main.outcome else _why_no_reward(windows)
        perfect = None
        if isinstance(newest[BASELINE], BaselineModel):  # A good model may beat it many times over.
            perfect = perfect_value(project, last, workspace.within().folder, questions.main.metric)
        decision = trial.steps.run("Deciding", decide_on_windows, windows, newest, questions, rules, perfect)
        if shipment and decision.verdict != "invalid":
            decision = shipment.check(decision, verdict)
        if trial.has_warehouse or decision.verdict != "invalid":
            backtest.commit()
        for role in entries:
            judged[role].run_id = backtest.run_id(windows[-1].models[role])
        return decision


def decide_on_windows(
    windows: Sequence[WindowEvidence],
    models: Mapping[str, Model],
    questions: Questions,
    rules: GateRules,
    perfect: float | None,
) -> Decision:
    """Apply the rules. `models` are those of the newest window, by role."""
    left_out = left_out_by_eligibility(windows, rules)
    main, random = rival_check(windows, questions.main, BASELINE)
    reference = None
    if REFERENCE in models:
        reference, _ = rival_check(windows, questions.main, REFERENCE, " beside the reference")
    # A built-in baseline serves even users without a history.
    is_built_in = isinstance(models[BASELINE], BaselineModel)
    decision = decide(
        main,
        [guard_check(windows, guard, BASELINE) for guard in questions.guards],
        rules=rules,
        random=random,
        served=[window.served(BASELINE, with_history=is_built_in) for window in windows],
        perfect=perfect,
        reference=reference,
        leaks=dict(_steps_in_hits(windows, models, questions)) if rules.find_leaks else {},
        could_leak=any(model.could_leak for model in models[CANDIDATE].chain),
    )
    return replace(decision, reasons=(*decision.reasons, *left_out))


def _find_models(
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
    backtest: Backtest,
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


def _steps_in_hits(
    windows: Sequence[WindowEvidence], models: Mapping[str, Model], questions: Questions
) -> Iterator[tuple[str, Leak]]:
    """Search each model's windows together, and then each alone. A baseline's leak misleads just as well."""
    # A stored run may hold further outcomes, which must not change the verdict.
    outcomes = [question.outcome for question in questions.all if question.outcome]
    is_asked = pl.col("outcome").is_null() | pl.col("outcome").is_in(outcomes)
    for role, model in models.items():
        if isinstance(model, BaselineModel):
            continue
        hits = {
            evidence.window.date: evidence.models[role].rows("hits").filter(is_asked).collect()
            for evidence in windows
            if evidence.models[role].run.per_user_files("hits")
        }
        searches = {f"The {role}": pl.concat(hits.values())} if hits else {}
        if len(hits) > 1:
            searches |= {f"The {role} of {date}": rows for date, rows in hits.items()}
        for whose, rows in searches.items():
            leak = find_leak_in_any_outcome(rows, tests=len(searches), is_recipe=model.is_recipe)
            if leak.has_step:
                yield whose, leak
                break


def _why_no_reward(windows: Sequence[WindowEvidence]) -> list[str]:
    """Return a note on the newest window in which a model has no reward estimate, if there is one."""
    for evidence in reversed(windows):
        for role in (CANDIDATE, BASELINE):
            estimate = evidence.models[role].reward_estimate
            if estimate and estimate["advice"]:
                return [f"The {role} has no reward estimate on {evidence.window.date}. {estimate['advice']}"]
    return []
