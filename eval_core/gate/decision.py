"""The gate's verdict on a candidate, from per-user values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from eval_core.common.arrays import Floats
from eval_core.configuration.gate import GateRules
from eval_core.gate.checks import ALPHA, ROUNDING, Check, CheckResult, measure
from eval_core.gate.power import users_to_settle
from eval_core.stats.comparisons import holm
from eval_core.stats.intervals import Moments

Outcome = Literal["invalid", "fail", "pass", "inconclusive"]

# Far stricter than ALPHA: two broken models look alike, so only this test stands between them and a pass.
_RANDOM_ALPHA = 0.001
# Equal scores for most of the catalogue beat `random` slightly but steadily. A real model leads by more.
_LEAD_OVER_RANDOM = 0.1
# Any gain on `popular` is believable, except one that ends at this share of what a leak would score.
_NEARLY_PERFECT = 0.9


@dataclass(frozen=True)
class Decision:
    verdict: Outcome
    reasons: tuple[str, ...]
    checks: tuple[CheckResult, ...] = ()  # the main one first; none if the values could not be measured
    users_needed: int | None = None  # about how many users in all would settle an inconclusive verdict

    def may_ship(self, rules: GateRules) -> bool:
        return self.verdict == "pass" or (self.verdict == "inconclusive" and rules.ship_inconclusive)


def decide(
    main: Check,
    guards: Sequence[Check] = (),
    *,
    rules: GateRules,
    random: Floats,
    candidate_served: int,
    baseline_served: int,
    baseline_is_popular: bool = False,
    leaked: float = 1.0,
    reference: Check | None = None,
) -> Decision:
    """The first that applies of invalid, fail, pass and inconclusive.

    `random` has that baseline's values on the users and metric of `main`. So has `reference`, which compares
    the candidate with the pinned model. A guard over fewer than `rules.min_users` users can fail, but passes
    only if no value changed. `leaked` is the mean that lists of exactly the relevant items would get.
    """
    comparisons = {"baseline": main} | ({"reference": reference} if reference else {})
    checks = [*comparisons.values(), *guards]
    if reasons := tuple(_unusable(checks, random, rules)):
        return Decision("invalid", reasons)
    results = tuple(measure(check, rules.min_users) for check in checks)
    reasons = (*_broken(comparisons, random),)
    # A gain on a broken baseline says nothing of a leak.
    if reasons := reasons or (*_unbelievable(results[0], baseline_is_popular, leaked, rules),):
        return Decision("invalid", reasons, results)
    if reasons := (*_unfit(main, random, candidate_served, baseline_served, rules), *_losses(results)):
        return Decision("fail", reasons, results)
    if unsettled := [result for result in results if not _passes(result, rules)]:
        return _inconclusive(results, unsettled, rules)
    return Decision("pass", tuple(_why_passed(result) for result in results), results)


def _unusable(checks: Sequence[Check], random: Floats, rules: GateRules) -> Iterator[str]:
    users = len(checks[0].candidate)
    if users < rules.min_users:
        yield f"Only {users:,} users were scored, and `min_users` asks for {rules.min_users:,}."
        return
    if len(random) != users or not _are_shares(random):
        yield "`random` lacks a value between 0 and 1 for some users."
    for check in checks:
        if len(check.candidate) != len(check.baseline):
            yield f"{check.label}: the two models were not scored on the same users."
        elif len(check.candidate) < 2:
            yield f"{check.label}: fewer than two users were scored. Check the segment's name."
        elif not (_are_shares(check.candidate) and _are_shares(check.baseline)):
            yield f"{check.label}: some values are missing or outside 0 to 1. Use a metric such as ndcg@10."


def _are_shares(values: Floats) -> bool:
    return bool(values.min() >= -ROUNDING and values.max() <= 1 + ROUNDING)  # false for NaN


def _beats_random(values: Floats, random: Floats) -> bool:
    chance = float(random.mean())
    lead = _LEAD_OVER_RANDOM * min(chance, 1 - chance) + ROUNDING
    return bool(Moments.of(values - random - lead).chance_of_no_gain().item() < _RANDOM_ALPHA)


def _like_random(role: str, values: Floats, random: Floats) -> Iterator[str]:
    if not _beats_random(values, random):
        leak = " A model that was trained past the date, and leaves out what it has seen, also scores 0."
        yield (
            f"The {role} ({values.mean():.4g}) is not clearly above `random` ({random.mean():.4g}). "
            f"Check its output and its ids.{'' if values.any() else leak}"
        )


def _broken(comparisons: dict[str, Check], random: Floats) -> Iterator[str]:
    for role, check in comparisons.items():
        yield from _like_random(role, check.baseline, random)


def _unbelievable(
    main: CheckResult, baseline_is_popular: bool, leaked: float, rules: GateRules
) -> Iterator[str]:
    advice = "Check that the candidate's training data ends before the date."
    if main.change is None or main.change <= rules.max_gain:
        return
    if not baseline_is_popular:
        yield f"{_describe(main)}, beyond the {_percent(rules.max_gain)} that `max_gain` believes. {advice}"
    elif main.candidate >= _NEARLY_PERFECT * leaked:
        yield f"{_describe(main)}, which is nearly perfect. {advice}"


def _unfit(main: Check, random: Floats, served: int, baseline_served: int, rules: GateRules) -> Iterator[str]:
    if served < rules.min_served * baseline_served:
        yield (
            f"The candidate serves {served:,} users and the baseline {baseline_served:,}; "
            f"`min_served` asks for {_percent(rules.min_served)} as many."
        )
    yield from _like_random("candidate", main.candidate, random)


def _losses(results: Sequence[CheckResult]) -> Iterator[str]:
    for result, p_value in zip(results, holm(np.array([result.p_loss for result in results])), strict=True):
        if p_value < ALPHA:
            yield f"{_describe(result)}: clearly a loss of more than the {_percent(result.margin)} margin."


def _passes(result: CheckResult, rules: GateRules) -> bool:
    return (result.identical and result.margin > 0) or (result.low > 0 and result.users >= rules.min_users)


def _why_passed(result: CheckResult) -> str:
    if result.identical:
        return f"{result.label}: every user's value is the same."
    return f"{_describe(result)}: a loss of more than the {_percent(result.margin)} margin is ruled out."


def _why_unsettled(result: CheckResult, rules: GateRules) -> str:
    if result.users < rules.min_users:
        return f"{_describe(result)}: {result.users:,} users are too few; `min_users` is {rules.min_users:,}."
    return f"{_describe(result)}: a loss of more than the {_percent(result.margin)} margin is not ruled out."


def _inconclusive(
    results: tuple[CheckResult, ...], unsettled: Sequence[CheckResult], rules: GateRules
) -> Decision:
    reasons = [_why_unsettled(result, rules) for result in unsettled]
    needed = _users_needed(unsettled, results[0].users, rules)
    reasons.append(
        f"About {needed:,} users would settle it; there are {results[0].users:,}. "
        "Lengthen the window or widen the margin."
        if needed
        else "The candidate sits on the margin, so more users would not settle it."
    )
    return Decision("inconclusive", tuple(reasons), results, needed)


def _users_needed(unsettled: Sequence[CheckResult], users: int, rules: GateRules) -> int | None:
    """One failing check settles the verdict, while a pass needs them all. Segments grow with the whole."""

    def growth(result: CheckResult) -> float:
        enough = users_to_settle(result.slack, result.spread) or np.inf
        return max(enough, rules.min_users, result.users) / result.users

    losing = [growth(result) for result in unsettled if result.slack < 0]
    factor = min(losing) if losing else max(growth(result) for result in unsettled)
    if factor == np.inf:
        return None
    step = 10 ** max(0, len(str(int(users * factor))) - 2)  # round up to two digits
    return int(users * factor // step + 1) * int(step)


def _describe(result: CheckResult) -> str:
    change = "" if result.change is None else f" ({result.change:+.1%})"
    return f"{result.label} is {result.candidate:.4g} against {result.baseline:.4g}{change}"


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
