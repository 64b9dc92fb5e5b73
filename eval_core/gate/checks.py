"""One check of the gate: does the candidate keep all but a margin of the baseline's value?"""

from dataclasses import dataclass

import numpy as np

from eval_core.common.arrays import Floats
from eval_core.stats.intervals import Moments, t_quantile

ALPHA = 0.05  # one-sided
ROUNDING = 1e-12  # two runs of one model can differ by the order of their sums


@dataclass(frozen=True)
class Check:
    """Two models' values on the same users, in the same order. Every value lies in [0, 1]."""

    label: str
    candidate: Floats
    baseline: Floats
    margin: float


@dataclass(frozen=True)
class CheckResult:
    """A check's figures. With d = candidate − (1 − margin) · baseline, a mean d above 0 is good enough."""

    label: str
    margin: float
    users: int
    candidate: float
    baseline: float
    low: float  # L: the lower bound of mean d
    high: float  # H: its upper bound
    spread: float  # the standard deviation of d
    p_loss: float  # the p-value of a loss beyond the margin, before Holm's correction
    identical: bool

    @property
    def slack(self) -> float:
        """The mean of d."""
        return self.candidate - (1 - self.margin) * self.baseline

    @property
    def change(self) -> float | None:
        """The candidate's gain as a share of the baseline's value, unless that is 0."""
        return self.candidate / self.baseline - 1 if self.baseline else None


def measure(check: Check, min_users: int) -> CheckResult:
    """Bound the mean of d. The check needs at least two users.

    A sample may hold none of the rare users who lose everything, so L counts one made-up user who does.
    Under `min_users` H likewise counts one who gains everything, or two unlucky users could fail a model.
    """
    users = len(check.candidate)
    identical = bool(np.abs(check.candidate - check.baseline).max() <= ROUNDING)
    d = Moments.of((check.baseline if identical else check.candidate) - (1 - check.margin) * check.baseline)
    wary = _with_user(d, -1.0)
    hopeful = d if users >= min_users else _with_user(d, 1.0)
    return CheckResult(
        label=check.label,
        margin=check.margin,
        users=users,
        candidate=float(check.candidate.mean()),
        baseline=float(check.baseline.mean()),
        low=_bound(wary, ALPHA),
        high=_bound(hopeful, 1 - ALPHA),
        spread=d.standard_error.item() * users**0.5,
        p_loss=Moments(hopeful.users, -hopeful.mean, hopeful.squares).chance_of_no_gain().item(),
        identical=identical,
    )


def _with_user(sample: Moments, value: float) -> Moments:
    users, distance = sample.users + 1, value - sample.mean
    return Moments(users, sample.mean + distance / users, sample.squares + distance**2 * sample.users / users)


def _bound(sample: Moments, chance: float) -> float:
    return float((sample.mean + t_quantile(chance, sample.users) * sample.standard_error).item())
