"""The gate's verdict on a candidate, from per-user values."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from eval_core.common.arrays import Floats
from eval_core.configuration.gate_rules import GateRules
from eval_core.gate import phrasing, validity
from eval_core.gate.checks import Check, CheckResult, measure
from eval_core.gate.power import MOST_WINDOWS, windows_to_settle
from eval_core.gate.validity import Served
from eval_core.gate.weighing import Status, Weighing, each_window, passes, smallest_passing_margin, weigh
from eval_core.stats.leaks import Leak

Outcome = Literal["invalid", "fail", "pass", "inconclusive"]


@dataclass(frozen=True)
class Decision:
    """A verdict with its reasons, and the figures behind it."""

    verdict: Outcome
    reasons: tuple[str, ...]
    checks: tuple[CheckResult, ...] = ()  # the one that decides first; none if nothing could be measured
    windows: Mapping[dt.date, CheckResult] = field(default_factory=dict)  # the parts of that one, if pooled
    leaks: Mapping[str, Leak] = field(default_factory=dict)  # those suspected, by whose they are
    windows_needed: int | None = None  # about how many in all would settle an inconclusive verdict
    margin_supported: float | None = None  # the smallest at which an inconclusive verdict would be a pass
    statuses: tuple[Status, ...] = ()  # what became of each of `checks`
    lacks_only_data: bool = False  # it is inconclusive, and neither for a leak nor for the position curve

    def may_ship(self, rules: GateRules) -> bool:
        is_harmless_doubt = self.verdict == "inconclusive" and self.lacks_only_data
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
    could_leak: bool = True,
) -> Decision:
    """Return the first verdict that applies. docs/gate.md lists the rules.

    `random` has that baseline's sums on the users and metric of `main`. So has `reference`, which compares the
    candidate with the pinned model. `perfect` is given against a built-in baseline: the value that lists of
    exactly the relevant items would get. `leaks` are the steps that the search found. `could_leak` is False for
    a candidate that was given only the history.
    """
    rivals = {"baseline": main}
    if reference:
        rivals["reference"] = reference
    if reasons := tuple(validity.unusable_values([*rivals.values(), *guards], random, rules)):
        return Decision("invalid", reasons)
    weighing = weigh(list(rivals.values()), guards, rules.min_users)
    leaks = leaks or {}
    suspected = {whose: leak for whose, leak in leaks.items() if leak.suspected}
    windows = each_window(weighing.deciding, rules.min_users)
    # These follow the reasons of any verdict.
    remarks = list(filter(None, (leak.describe(whose) for whose, leak in leaks.items())))
    remarks += map(phrasing.describe_conflict, weighing.conflicts)

    unfit = (
        *validity.too_few_served(served, rules),
        *validity.not_above_random("candidate", main.candidate, random, main),
    )

    def verdict(outcome: Outcome, reasons: Sequence[str]) -> Decision:
        statuses = [weighing.status(result) for result in weighing.results]
        if outcome == "invalid" or suspected:
            statuses = ["not judged"] * len(statuses)
        elif unfit:  # No check may read as passed where something else stops the candidate.
            statuses = [status if status == "fails" else "not judged" for status in statuses]
        return Decision(
            outcome, (*reasons, *remarks), weighing.results, windows, suspected, statuses=tuple(statuses)
        )

    if reasons := _broken_rivals(rivals, random):
        return verdict("invalid", reasons)
    if gain := _large_gain(main, perfect, rules):
        if could_leak:
            return verdict("invalid", [phrasing.why_unbelievable(gain, has_limit=perfect is None)])
        remarks.append(phrasing.why_believable(gain))
    if suspected and not unfit:  # A leak can lower a value as well as raise it.
        return verdict("inconclusive", ())
    # Subsets are worth naming only where the whole did not fail.
    losses = [result for result in weighing.losses if result.use == "must pass"] or weighing.losses
    if unfit or losses:
        return verdict("fail", (*unfit, *map(phrasing.why_failed, losses)))
    if weighing.resting_on_curve:
        reasons = tuple(map(phrasing.why_curve_matters, weighing.resting_on_curve))
        return verdict("inconclusive", (*reasons, phrasing.DECLARE_CURVE))
    if weighing.passes:
        return verdict("pass", _why_passed(weighing))
    margin = smallest_passing_margin(list(rivals.values()), guards, rules.min_users)
    needed = _windows_needed(weighing, rules)
    unsettled = verdict("inconclusive", _why_unsettled(weighing, margin, needed, rules))
    return replace(unsettled, windows_needed=needed, margin_supported=margin, lacks_only_data=True)


def _broken_rivals(rivals: Mapping[str, Check], random: Floats) -> tuple[str, ...]:
    return tuple(
        reason
        for role, check in rivals.items()
        for reason in validity.not_above_random(role, check.baseline, random, check)
    )


def _large_gain(main: Check, perfect: float | None, rules: GateRules) -> str | None:
    windows = list(each_window(main, rules.min_users).values())
    return validity.large_gain(measure(main, rules.min_users), windows, perfect, rules)


def _windows_needed(weighing: Weighing, rules: GateRules) -> int | None:
    """Return how many windows would settle the verdict. One failing check does, while a pass needs them all."""
    to_fail = []
    to_pass = []
    for result in weighing.unsettled:
        if result.slack < 0:
            to_fail.append(windows_to_settle(result, rules.windows, rules.min_users))
            continue
        for under_curve in (result, *result.curves):
            if not passes(under_curve, rules.min_users):
                to_pass.append(windows_to_settle(under_curve, rules.windows, rules.min_users))
    if to_fail:
        return min(filter(None, to_fail), default=None)
    return None if None in to_pass else max(filter(None, to_pass))


def _why_passed(weighing: Weighing) -> list[str]:
    deciding, *others = weighing.binding
    reasons = [phrasing.why_passed(deciding)]
    if others:
        reasons.append(phrasing.others_pass(len(others)))
    return reasons


def _why_unsettled(
    weighing: Weighing, margin: float | None, windows: int | None, rules: GateRules
) -> list[str]:
    reasons = [phrasing.why_unsettled(result, rules.min_users) for result in weighing.unsettled]
    if windows:
        reasons.append(
            f"About {windows} windows would settle it. Set `windows` once (--windows {windows}): each further "
            "try makes a false pass likelier."
        )
    else:
        most = max(MOST_WINDOWS, rules.windows)
        reasons.append(f"The candidate is too near the margin for even {most} windows to settle it.")
    # A candidate that looks worse than the margin allows gets no advice on how to pass.
    if margin and all(result.slack >= 0 for result in weighing.unsettled):
        reasons.append(
            f"It would pass now if you accepted a loss of {phrasing.percent(margin)} as the `margin` "
            f"(--margin {margin:g})."
        )
    if any(result.curves and result.low > 0 for result in weighing.unsettled):
        reasons.append(phrasing.DECLARE_CURVE)
    return reasons
