"""Measure every check of a comparison, and sort out which of them fail and which are unsettled."""

import datetime as dt
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from eval_core.gate.checks import ALPHA, Check, CheckResult, clustered_mean, measure
from eval_core.gate.power import MARGINS
from eval_core.stats.comparisons import holm
from eval_core.stats.intervals import CONFIDENCE, ROUNDING, t_quantile

Status = Literal["passes", "fails", "unsettled", "no clear loss", "does not decide", "not judged"]


@dataclass(frozen=True)
class Weighing:
    """What the values alone say of a candidate."""

    deciding: Check  # against the baseline: the logged metric or the reward
    results: tuple[CheckResult, ...]  # that of `deciding` first
    binding: tuple[CheckResult, ...]  # those that must pass
    losses: tuple[CheckResult, ...]  # clearly beyond the margin
    resting_on_curve: tuple[CheckResult, ...]  # clear under the default position curve, and not under another
    unsettled: tuple[CheckResult, ...]  # they must pass, and do not
    conflicts: tuple[CheckResult, ...]  # unclear rewards that point against the logged metric

    @property
    def passes(self) -> bool:
        return not (self.losses or self.resting_on_curve or self.unsettled)

    def status(self, result: CheckResult) -> Status:
        """Return what became of one of `results`."""
        if result in self.losses:
            return "fails"
        if result in self.unsettled or result in self.resting_on_curve:
            return "unsettled"
        if result in self.binding:
            return "passes"
        return "does not decide" if result.use == "shown" else "no clear loss"


class _Against(NamedTuple):
    """The candidate measured against one rival."""

    deciding: Check
    results: list[CheckResult]  # that of `deciding` first
    conflict: CheckResult | None = None  # an unclear reward that points against the logged metric


def weigh(rivals: Sequence[Check], guards: Sequence[Check], min_users: int) -> Weighing:
    """Measure the candidate against each rival, of which the baseline is the first, and on each guard."""
    against_each = [_against(rival, min_users) for rival in rivals]
    results = [result for against in against_each for result in against.results]
    results += [measure(guard, min_users) for guard in guards]

    binding = [result for result in results if result.use == "must pass"]
    failed = _failed(results)
    return Weighing(
        deciding=against_each[0].deciding,
        results=tuple(results),
        binding=tuple(binding),
        losses=tuple(result for result in failed if not result.rests_on_curve),
        resting_on_curve=tuple(
            result for result in results if result.rests_on_curve and result in (*binding, *failed)
        ),
        unsettled=tuple(result for result in binding if not passes(result, min_users)),
        conflicts=tuple(against.conflict for against in against_each if against.conflict),
    )


def _against(logged: Check, min_users: int) -> _Against:
    """Measure one rival's logged metric and any reward, and choose which of the two decides."""
    reward = logged.reward
    if not reward:
        return _Against(logged, [measure(logged, min_users), *_subsets(logged, min_users, ALPHA)])
    # Either kind of evidence can pass a candidate, so the two share the error rate.
    alpha = ALPHA / 2
    of_logged = measure(logged, min_users, alpha)
    of_reward = measure(reward, min_users, alpha)
    if _reward_decides(reward, of_reward, of_logged, min_users):
        shown = replace(of_logged, use="shown")
        return _Against(reward, [of_reward, *_subsets(reward, min_users, alpha), shown])
    shown = replace(of_reward, use="shown")
    conflict = shown if _point_apart(of_logged, of_reward) else None
    return _Against(logged, [of_logged, *_subsets(logged, min_users, alpha), shown], conflict)


def _subsets(check: Check, min_users: int, alpha: float) -> list[CheckResult]:
    measurable = (subset for subset in check.subsets if len(subset.candidate) > 1)
    return [measure(subset, min_users, alpha, "must not fail") for subset in measurable]


def passes(result: CheckResult, min_users: int) -> bool:
    """Return whether a loss beyond the margin is ruled out, under every position curve that was tried."""
    if result.identical and result.margin > 0:
        return True
    return result.users >= min_users and all(under_curve.low > 0 for under_curve in (result, *result.curves))


def smallest_passing_margin(rivals: Sequence[Check], guards: Sequence[Check], min_users: int) -> float | None:
    """Return the smallest wider margin at which these same values pass, if there is one."""

    def passes_at(margin: float) -> bool:
        widened_rivals = [check.with_margin(margin) for check in rivals]
        widened_guards = [check.with_margin(margin) for check in guards]
        return weigh(widened_rivals, widened_guards, min_users).passes

    wider: list[float] = MARGINS[rivals[0].margin < MARGINS].tolist()
    first = bisect_left(wider, True, key=passes_at)
    return wider[first] if first < len(wider) else None


def each_window(check: Check, min_users: int) -> dict[dt.date, CheckResult]:
    """Measure the windows that a check pools."""
    return {
        date: measure(window, min_users, use="shown")
        for date, window in check.windows.items()
        if len(window.candidate) > 1
    }


def _reward_decides(reward: Check, result: CheckResult, logged: CheckResult, min_users: int) -> bool:
    """Return whether the reward settles the margin under the default curve, or shows either model ahead."""
    if passes(result, min_users) or result.high < 0:
        return True
    is_above_margin = result.low > 0 and result.users >= min_users
    if is_above_margin and not result.rests_on_curve:
        # It passes but for the wider errors of some other curve, which is no reason to overrule a logged pass.
        return not passes(logged, min_users)
    return is_above_margin or _has_clear_leader(reward)


def _has_clear_leader(check: Check) -> bool:
    """Return whether the 95% interval of the difference excludes 0, which is how a run orders two models."""
    clusters = check.clusters
    mean, error = clustered_mean(clusters.candidate - clusters.baseline, clusters.requests)
    reach = float(t_quantile((1 + CONFIDENCE) / 2, len(clusters.requests))) * error
    return abs(mean) - reach > ROUNDING


def _point_apart(logged: CheckResult, reward: CheckResult) -> bool:
    gains = [result.candidate - result.baseline for result in (logged, reward)]
    return min(gains) < -ROUNDING and max(gains) > ROUNDING


def _failed(results: Sequence[CheckResult]) -> list[CheckResult]:
    """Return the checks that show a loss beyond the margin, after Holm's correction."""
    tested = [result for result in results if result.use != "shown"]
    p_values = holm(np.array([result.p_loss * ALPHA / result.alpha for result in tested]))
    return [result for result, p_value in zip(tested, p_values, strict=True) if p_value < ALPHA]
