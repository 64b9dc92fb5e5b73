"""From every window's evidence to a decision. The command and a `Backtest` in Python both end here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from eval_core.configuration.gate_rules import GateRules
from eval_core.engine.coded_split import CodedSplit
from eval_core.engine.models import BaselineModel, Model
from eval_core.gate.decision import Decision, decide
from eval_core.gate.validity import Served
from eval_core.pipeline.gating.gate_options import BASELINE, CANDIDATE, REFERENCE
from eval_core.pipeline.gating.left_out import left_out_by_eligibility
from eval_core.pipeline.gating.pairing import WindowEvidence, guard_check, rival_check
from eval_core.pipeline.gating.perfect import perfect_value
from eval_core.pipeline.gating.questions import Questions
from eval_core.pipeline.gating.verdict import Verdict
from eval_core.pipeline.scoring.served import position_curve_of
from eval_core.pipeline.steps import Steps
from eval_core.stats.leaks import Leak, find_leak_in_any_outcome


def conclude(
    windows: Sequence[WindowEvidence],
    models: Mapping[str, Model],
    questions: Questions,
    verdict: Verdict,
    newest_split: Callable[[], CodedSplit],
    steps: Steps,
) -> Decision:
    """Return the decision under the verdict's rules, and add its notes. `models` are the newest window's, by role."""
    assert verdict.rules
    verdict.notes = [] if questions.main.outcome else [*_why_no_reward(windows), *_notes_on_curve(windows)]
    perfect = None
    if isinstance(models[BASELINE], BaselineModel):  # A good model may beat it many times over.
        average = windows[-1].configuration.evaluation.average
        perfect = perfect_value(newest_split(), questions.main.metric, average)
    return steps.run("Deciding", decide_on_windows, windows, models, questions, verdict.rules, perfect)


def decide_on_windows(
    windows: Sequence[WindowEvidence],
    models: Mapping[str, Model],
    questions: Questions,
    rules: GateRules,
    perfect: float | None,
) -> Decision:
    """Apply the rules."""
    left_out = left_out_by_eligibility(windows, rules)
    main, random = rival_check(windows, questions.main, BASELINE)
    reference = None
    if REFERENCE in models:
        reference, _ = rival_check(windows, questions.main, REFERENCE, " beside the reference")
    decision = decide(
        main,
        [guard_check(windows, guard, BASELINE) for guard in questions.guards],
        rules=rules,
        random=random,
        served=[_served(window, models[BASELINE], rules) for window in windows],
        perfect=perfect,
        reference=reference,
        leaks=dict(_steps_in_hits(windows, models, questions)) if rules.find_leaks else {},
        could_leak=any(model.could_leak for model in models[CANDIDATE].chain),
    )
    return replace(decision, reasons=(*decision.reasons, *left_out))


def _served(window: WindowEvidence, baseline: Model, rules: GateRules) -> Served:
    """Count whom the two models serve. A built-in baseline serves even users without a history, who are left out."""
    if isinstance(baseline, BaselineModel):
        return window.served(BASELINE, with_history=True)
    served = window.served(BASELINE, with_history=False)
    if not served.is_too_few(rules):
        return served
    return replace(served, with_history=window.served(BASELINE, with_history=True))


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
            if evidence.models[role].run.has_per_user("hits")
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
        if position_curve_of(evidence.configuration) and not evidence.models[CANDIDATE].run.has("exposure"):
            return [f"The window {evidence.window} has no impressions, and so no reward estimate."]
        for role in (CANDIDATE, BASELINE):
            estimate = evidence.models[role].reward_estimate
            if estimate and estimate["advice"]:
                return [f"The {role} has no reward estimate on {evidence.window.date}. {estimate['advice']}"]
    return []


def _notes_on_curve(windows: Sequence[WindowEvidence]) -> Iterator[str]:
    """Yield the newest fault of a position curve, and the newest advice on measuring one."""
    for column in ("curve_fault", "curve_advice"):
        for evidence in reversed(windows):
            estimate = evidence.models[CANDIDATE].reward_estimate
            if estimate and estimate[column]:
                when = f"On {evidence.window.date}: " if len(windows) > 1 else ""
                yield when + estimate[column]
                break
