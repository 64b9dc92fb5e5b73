"""The gate's verdict on a candidate, from per-user values."""

import datetime as dt
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from eval_core.common.arrays import Floats
from eval_core.configuration.gate import GateRules
from eval_core.gate import validity, wording
from eval_core.gate.answer import REWARD, Gap, answer, clear_winner
from eval_core.gate.checks import ALPHA, Check, CheckResult, clustered_mean, measure
from eval_core.gate.power import MOST_WINDOWS, supported_margin, windows_to_settle
from eval_core.gate.validity import Served
from eval_core.stats.comparisons import holm
from eval_core.stats.intervals import CONFIDENCE, t_quantile
from eval_core.stats.leaks import Leak

Outcome = Literal["invalid", "fail", "pass", "inconclusive"]


@dataclass(frozen=True)
class Decision:
    verdict: Outcome
    reasons: tuple[str, ...]
    checks: tuple[CheckResult, ...] = ()  # the one that decides first; none if nothing could be measured
    windows: Mapping[dt.date, CheckResult] = field(default_factory=dict)  # the parts of that one, if pooled
    leaks: Mapping[str, Leak] = field(default_factory=dict)  # those suspected, by whose they are
    windows_needed: int | None = None  # about how many in all would settle an inconclusive verdict
    margin_supported: float | None = None  # the smallest that the data of an inconclusive verdict supports

    def may_ship(self, rules: GateRules) -> bool:
        is_harmless_doubt = self.verdict == "inconclusive" and not self.leaks
        return self.verdict == "pass" or (is_harmless_doubt and rules.ship_inconclusive)


def decide(
    main: Check,
    guards: Sequence[Check] = (),
    *,
    rules: GateRules,
    random: Floats,
    served: Sequence[Served] = (),
    perfect: float | None = None,
    reference: Check | None = None,
    leaks: Mapping[str, Leak] | None = None,
) -> Decision:
    """Return the first verdict that applies. docs/gate.md lists the rules.

    `random` has that baseline's sums on the users and metric of `main`. So has `reference`, which compares the
    candidate with the pinned model. `perfect` is given against a built-in baseline: the value that lists of
    exactly the relevant items would get. `leaks` are the suspected ones.
    """
    rivals = {"baseline": main} | ({"reference": reference} if reference else {})
    if reasons := tuple(validity.unusable_values([*rivals.values(), *guards], random, rules)):
        return Decision("invalid", reasons)
    measured = [own for rival in rivals.values() for own in _measure_rival(rival, rules)]
    measured += [(guard, measure(guard, rules.min_users)) for guard in guards]
    results, leaks = tuple(result for _, result in measured), leaks or {}
    findings = tuple(filter(None, (leak.describe(whose) for whose, leak in leaks.items())))
    decision = Decision("invalid", findings, results, _each_window(measured[0][0], rules), leaks)

    def verdict(outcome: Outcome, reasons: Sequence[str]) -> Decision:
        return replace(decision, verdict=outcome, reasons=(*reasons, *findings))

    if reasons := _why_invalid(rivals, random, perfect, rules):
        return verdict("invalid", reasons)
    unfit = (
        *validity.too_few_served(served, rules),
        *validity.like_random("candidate", main.candidate, random, main.requests),
    )
    if leaks and not unfit:  # A leak can lower a value as well as raise it.
        return verdict("inconclusive", ())
    if reasons := (*unfit, *_losses(results)):
        return verdict("fail", reasons)
    binding = [(check, result) for check, result in measured if result.use == "must pass"]
    if unsettled := [(check, result) for check, result in binding if not _passes(result, rules)]:
        return _inconclusive(decision, unsettled, rules)
    return verdict("pass", [wording.why_passed(result) for _, result in binding])


def _measure_rival(logged: Check, rules: GateRules) -> list[tuple[Check, CheckResult]]:
    """Measure the check that decides against one model, then its subsets, then the check that is only shown."""
    # Either kind of evidence can pass a candidate, so the two share the error rate.
    alpha = ALPHA / 2 if logged.reward else ALPHA
    deciding, other = logged, logged.reward
    if logged.reward and _reward_decides(logged, logged.reward, rules, alpha):
        deciding, other = logged.reward, logged
    subsets = [subset for subset in deciding.subsets if len(subset.candidate) > 1]
    return [
        (deciding, measure(deciding, rules.min_users, alpha)),
        *((subset, measure(subset, rules.min_users, alpha, "must not fail")) for subset in subsets),
        *([(other, measure(other, rules.min_users, alpha, "shown"))] if other else []),
    ]


def _reward_decides(logged: Check, reward: Check, rules: GateRules, alpha: float) -> bool:
    """Return whether the reward settles the margin, or is what the leaderboard would order the two by."""
    result = measure(reward, rules.min_users, alpha)
    gaps = _gap(logged, logged.label), _gap(reward, REWARD)
    lead = answer(["candidate", "baseline"], gaps, leaks={}).gap
    return _passes(result, rules) or result.high < 0 or (lead is not None and lead.evidence == REWARD)


def _gap(check: Check, evidence: str) -> Gap:
    weights, names = check.requests, ("candidate", "baseline")
    mean, error = clustered_mean(check.candidate - check.baseline, weights)
    reach = float(t_quantile((1 + CONFIDENCE) / 2, len(weights))) * error
    value, low, high = float(check.candidate.sum() / weights.sum()), mean - reach, mean + reach
    return Gap(evidence, *names, value, value - mean, low, high, clear_winner(*names, low, high))


def _each_window(check: Check, rules: GateRules) -> dict[dt.date, CheckResult]:
    windows = {date: own for date, own in check.windows.items() if len(own.candidate) > 1}
    return {date: measure(own, rules.min_users, use="shown") for date, own in windows.items()}


def _why_invalid(
    rivals: Mapping[str, Check], random: Floats, perfect: float | None, rules: GateRules
) -> tuple[str, ...]:
    main = rivals["baseline"]
    broken = tuple(
        reason
        for role, check in rivals.items()
        for reason in validity.like_random(role, check.baseline, random, check.requests)
    )
    # A gain on a broken baseline says nothing of a leak.
    whole, windows = measure(main, rules.min_users), list(_each_window(main, rules).values())
    return broken or tuple(validity.unbelievable_gain(whole, windows, perfect, rules))


def _losses(results: Sequence[CheckResult]) -> Iterator[str]:
    tested = [result for result in results if result.use != "shown"]
    p_values = holm(np.array([result.p_loss * ALPHA / result.alpha for result in tested]))
    failed = [own for own, p_value in zip(tested, p_values, strict=True) if p_value < ALPHA]
    # Subsets are worth naming only where the whole did not fail.
    return map(wording.why_failed, [own for own in failed if own.use == "must pass"] or failed)


def _passes(result: CheckResult, rules: GateRules) -> bool:
    return (result.identical and result.margin > 0) or (result.low > 0 and result.users >= rules.min_users)


def _inconclusive(
    decision: Decision, unsettled: Sequence[tuple[Check, CheckResult]], rules: GateRules
) -> Decision:
    """Add what would settle the verdict. One failing check does, while a pass needs them all."""
    reasons = [wording.why_unsettled(result, rules.min_users) for _, result in unsettled]
    margins = [supported_margin(check, result.alpha) for check, result in unsettled]
    margin = None if None in margins else max(filter(None, margins))
    needs = [(own.slack < 0, windows_to_settle(own, rules.windows, rules.min_users)) for _, own in unsettled]
    to_fail, to_pass = (
        [need or np.inf for is_losing, need in needs if is_losing == own] for own in (True, False)
    )
    enough = min(to_fail) if to_fail else max(to_pass)
    windows = None if enough == np.inf else int(enough)
    if margin:
        reasons.append(
            f"This data supports a margin of {wording.percent(margin)} or more (--margin {margin:g})."
        )
    reasons.append(
        f"About {windows} windows would settle it (--windows {windows}). Choose the number once."
        if windows
        else f"The candidate is too near the margin for even {max(MOST_WINDOWS, rules.windows)} windows to settle it."
    )
    return replace(
        decision,
        verdict="inconclusive",
        reasons=tuple(reasons),
        windows_needed=windows,
        margin_supported=margin,
    )
