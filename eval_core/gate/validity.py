"""What makes a comparison untrustworthy, or a candidate unfit, whatever the margin."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from eval_core.common.arrays import Floats
from eval_core.common.figures import figure
from eval_core.configuration.gate_rules import GateRules
from eval_core.gate.checks import Check, CheckResult
from eval_core.gate.phrasing import describe, percent
from eval_core.stats.above_random import is_lead_shown, required_lead
from eval_core.stats.intervals import ROUNDING, Moments

# Any gain on a built-in baseline is believable, except one that ends at this share of a full leak's score.
_NEARLY_PERFECT = 0.9


@dataclass(frozen=True)
class Served:
    """How many users each model ranked by itself, without its fallback, in one window."""

    candidate: int
    baseline: int
    users: str = "users"  # which ones were counted, and when
    with_history: "Served | None" = None  # the same for just those with a history, if others were counted too

    @property
    def share(self) -> float:
        """The candidate's count over the baseline's, or −1 where the baseline serves nobody."""
        return self.candidate / self.baseline if self.baseline else -1

    def is_too_few(self, rules: GateRules) -> bool:
        return self.baseline > 0 and self.share < rules.min_served


def unusable_values(checks: Sequence[Check], random: Floats, rules: GateRules) -> Iterator[str]:
    """Yield why the checks cannot be measured. The main one is first."""
    users = len(checks[0].candidate)
    if users < rules.min_users:
        yield (
            f"Too few users are scored: {users:,}, where `min_users` asks for {rules.min_users:,}. "
            "Pool several `windows` (--windows), or lengthen the window."
        )
        return
    for check in checks:
        compared = [check.candidate, check.baseline]
        if check is checks[0]:
            compared.append(random)
        if len({len(sums) for sums in compared}) > 1:
            yield f"{check.label}: the models were not scored on the same users."
        elif len(check.candidate) < 2:
            yield f"{check.label}: fewer than two users were scored. Check the segment's name."
        elif partly_missing := int(np.isnan(compared).any(axis=0).sum()):
            yield (
                f"{check.label} has a value from one model and none from another for {partly_missing:,} of the "
                "users, so the means cannot be compared. Use a metric that covers the same users for every model."
            )
        elif not all(_are_in_bounds(sums, check) for sums in compared):
            fault = "outside 0 to 1" if check.is_share else "negative or infinite"
            yield f"{check.label}: some values are {fault}. Use a metric such as ndcg@10."


def not_above_random(role: str, sums: Floats, random: Floats, check: Check) -> Iterator[str]:
    """Yield a reason if one side of the check is not clearly above `random`."""
    weights = check.requests
    value = sums.sum() / weights.sum()
    random_value = random.sum() / weights.sum()
    lead = required_lead(random_value, (0.0, 1.0 if check.is_share else np.inf))
    excess = Moments.of(sums - random - lead * weights)
    if not is_lead_shown(excess.mean.item(), excess.standard_error.item(), len(sums)):
        remedy = "Check its output and its ids."
        if role != "candidate":
            remedy = f"Check its output and its ids, or choose another {role}."
        if not value:
            remedy += (
                " A model also scores 0 if it was trained past the date and leaves out what it has seen."
            )
        yield f"The {role} is not clearly above `random`: {figure(value)} against {figure(random_value)}. {remedy}"


def large_gain(
    whole: CheckResult, windows: Sequence[CheckResult], perfect: float | None, rules: GateRules
) -> str | None:
    """Describe a gain that looks like a leak, if there is one. One window among several must show it clearly."""
    gains = [(whole, whole.change), *((window, window.change_low) for window in windows)]
    for result, gain in gains:
        if gain is None or gain <= rules.max_gain:
            continue
        if perfect is None:
            return f"{describe(result)}, a larger gain than the {percent(rules.max_gain)} of `max_gain`"
        if result.candidate >= _NEARLY_PERFECT * perfect:
            return f"{describe(result)}, which is nearly perfect"
    return None


def too_few_served(windows: Sequence[Served], rules: GateRules) -> Iterator[str]:
    """Yield one reason, on the worst window, if the candidate serves clearly fewer users than the baseline in any."""
    short = [served for served in windows if served.is_too_few(rules)]
    if not short:
        return
    worst = min(short, key=lambda served: served.share)
    sentences = [
        f"The candidate itself serves {worst.candidate:,} {worst.users}, and the baseline {worst.baseline:,}.",
        f"`min_served` asks for {percent(rules.min_served)} as many, and a fallback does not count.",
    ]
    if len(short) > 1:
        sentences.append(f"It falls short in {len(short)} of the {len(windows)} windows.")
    if all(served.with_history and served.with_history.share >= rules.min_served for served in short):
        sentences.append("It serves enough of those who have a history.")
    else:
        sentences.append("Check that the candidate's output is whole.")
    if share := math.floor(100 * worst.share) / 100:
        sentences.append(f"If it is meant to serve so few, set min_served = {share:g} under [gate].")
    yield " ".join(sentences)


def _are_in_bounds(sums: Floats, check: Check) -> bool:
    is_small_enough = sums / check.requests <= 1 + ROUNDING if check.is_share else np.isfinite(sums)
    return bool(np.all((sums >= -ROUNDING) & is_small_enough))
