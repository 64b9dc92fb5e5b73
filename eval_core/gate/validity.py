"""What makes a comparison untrustworthy, or a candidate unfit, whatever the margin."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from eval_core.common.arrays import Floats
from eval_core.configuration.gate import GateRules
from eval_core.gate.checks import ROUNDING, Check, CheckResult
from eval_core.gate.wording import describe, percent
from eval_core.stats.intervals import Moments

# Far stricter than ALPHA: two broken models look alike, so only this test stands between them and a pass.
_RANDOM_ALPHA = 0.001
# Equal scores for most of the catalogue beat `random` slightly but steadily. A real model leads by more.
_LEAD_OVER_RANDOM = 0.1
# Any gain on a built-in baseline is believable, except one that ends at this share of a full leak's score.
_NEARLY_PERFECT = 0.9


@dataclass(frozen=True)
class Served:
    """How many users each model ranked by itself, without its fallback, in one window."""

    candidate: int
    baseline: int
    users: str = "users"  # which ones were counted


def unusable_values(checks: Sequence[Check], random: Floats, rules: GateRules) -> Iterator[str]:
    """Yield why the checks cannot be measured. The main one is first."""
    users = len(checks[0].candidate)
    if users < rules.min_users:
        yield (
            f"`min_users` asks for {rules.min_users:,} scored users, and the data has {users:,}. "
            "Pool several windows with --windows, or lengthen the window."
        )
        return
    if len(random) != users or not _are_shares(random, checks[0]):
        yield "`random` lacks a value between 0 and 1 for some users."
    for check in checks:
        if len(check.candidate) != len(check.baseline):
            yield f"{check.label}: the two models were not scored on the same users."
        elif len(check.candidate) < 2:
            yield f"{check.label}: fewer than two users were scored. Check the segment's name."
        elif not (_are_shares(check.candidate, check) and _are_shares(check.baseline, check)):
            yield f"{check.label}: some values are missing or outside 0 to 1. Use a metric such as ndcg@10."


def like_random(role: str, sums: Floats, random: Floats, weights: Floats) -> Iterator[str]:
    """Yield a reason if the model is not clearly above `random`."""
    value, chance = sums.sum() / weights.sum(), random.sum() / weights.sum()
    lead = _LEAD_OVER_RANDOM * min(chance, 1 - chance) + ROUNDING
    if Moments.of(sums - random - lead * weights).chance_of_no_gain().item() >= _RANDOM_ALPHA:
        leak = " A model that was trained past the date, and leaves out what it has seen, also scores 0."
        yield (
            f"The {role} ({value:.4g}) is not clearly above `random` ({chance:.4g}). "
            f"Check its output and its ids, or if it is built in, choose another.{'' if value else leak}"
        )


def unbelievable_gain(
    whole: CheckResult, windows: Sequence[CheckResult], perfect: float | None, rules: GateRules
) -> Iterator[str]:
    """Yield a reason if the gain looks like a leak. One window among several must show that clearly."""
    gains = [(own, own.as_change(own.low)) for own in windows if own.baseline]
    advice = "Check that the candidate's training data ends before the date."
    for result, gain in ((whole, whole.change or 0), *gains):
        if gain <= rules.max_gain:
            continue
        if perfect is None:
            limit = f"the {percent(rules.max_gain)} that `max_gain` believes"
            yield f"{describe(result)}, beyond {limit}. {advice} If it does, raise `max_gain`."
            return
        if result.candidate >= _NEARLY_PERFECT * perfect:
            yield f"{describe(result)}, which is nearly perfect. {advice}"
            return


def too_few_served(windows: Sequence[Served], rules: GateRules) -> Iterator[str]:
    for served in windows:
        if served.candidate < rules.min_served * served.baseline:
            yield (
                f"Of the {served.users}, the candidate serves {served.candidate:,} and the baseline "
                f"{served.baseline:,}; `min_served` asks for {percent(rules.min_served)} as many."
            )


def _are_shares(sums: Floats, check: Check) -> bool:
    return bool(np.all((sums >= -ROUNDING) & (sums / check.requests <= 1 + ROUNDING)))  # false for NaN
