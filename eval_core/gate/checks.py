"""One check of the gate: does the candidate keep all but a margin of the baseline's value?"""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from scipy.special import stdtr

from eval_core.common.arrays import Floats
from eval_core.stats.intervals import ROUNDING, Moments, t_quantile

ALPHA = 0.05  # one-sided
# In a long tail, the users whom a sample misses are worth about this many times its largest.
_BEYOND_LARGEST = 2

Use = Literal["must pass", "must not fail", "shown"]
Amount = TypeVar("Amount", float, Floats)


class ClusterSums(NamedTuple):
    """A check's sums for each cluster of users that is independent of the others."""

    candidate: Floats
    baseline: Floats
    requests: Floats


@dataclass(frozen=True)
class Check:
    """Two models' sums over each user's requests, for the same users in the same order."""

    label: str
    candidate: Floats
    baseline: Floats
    margin: float
    weights: Floats | None = None  # how many requests each sum is over; None for one each
    same_lists: bool = False  # the two gave every request the same top k
    is_share: bool = True  # each request's value lies in [0, 1]
    lower_is_better: bool = False  # as for a harm. The margin is then the share by which it may rise
    subsets: tuple["Check", ...] = ()  # groups of its requests on which it must not fail either
    windows: Mapping[dt.date, "Check"] = field(default_factory=dict)  # its parts, if it pools several
    reward: "Check | None" = None  # the same two models by reward, where impressions give both a value
    curves: tuple["Check", ...] = ()  # a reward under other position curves, where its own is unknown
    has_fixed_margin: bool = False  # a guard that names its margin, which --margin leaves alone
    by_cluster: ClusterSums | None = None  # where users depend on each other, as through a measured curve

    @property
    def requests(self) -> Floats:
        """How many requests each user's sum is over."""
        return np.ones(len(self.candidate)) if self.weights is None else self.weights

    @property
    def clusters(self) -> ClusterSums:
        """The sums from which errors are found."""
        return self.by_cluster or ClusterSums(self.candidate, self.baseline, self.requests)

    def with_margin(self, margin: float) -> "Check":
        """Return the check as it would be if the gate had this margin."""
        if self.has_fixed_margin:
            return self
        return replace(
            self,
            margin=margin,
            subsets=tuple(subset.with_margin(margin) for subset in self.subsets),
            windows={date: window.with_margin(margin) for date, window in self.windows.items()},
            reward=self.reward and self.reward.with_margin(margin),
            curves=tuple(curve.with_margin(margin) for curve in self.curves),
        )


@dataclass(frozen=True)
class CheckResult:
    """A check's figures. With d = candidate − (1 − margin) · baseline, a mean d above 0 is good enough.

    Where lower is better, d = (1 + margin) · baseline − candidate.
    """

    label: str
    margin: float
    users: int
    candidate: float
    baseline: float
    low: float  # L: the lower bound of mean d
    high: float  # H: its upper bound
    p_loss: float  # the p-value of a loss beyond the margin, before Holm's correction
    identical: bool
    alpha: float  # the error rate of each bound
    spread: float  # the standard error of mean d, times √users
    worst_loss: float  # what the made-up user loses
    use: Use = "must pass"
    curves: tuple["CheckResult", ...] = ()  # under other position curves
    lower_is_better: bool = False

    @property
    def slack(self) -> float:
        """The mean of d."""
        return _slack(self.candidate, self.baseline, self.margin, self.lower_is_better)

    @property
    def change(self) -> float | None:
        """The candidate's rise as a share of the baseline's value, unless that is 0."""
        return self.candidate / self.baseline - 1 if self.baseline else None

    @property
    def change_low(self) -> float | None:
        """The lower bound of `change`, in its unit."""
        return min(map(self.as_change, (self.low, self.high))) if self.baseline else None

    @property
    def change_high(self) -> float | None:
        """The upper bound of `change`, in its unit."""
        return max(map(self.as_change, (self.low, self.high))) if self.baseline else None

    @property
    def rests_on_curve(self) -> bool:
        """Whether some other position curve does not put the estimate on the same side of the margin."""
        side = np.sign(self.slack)
        return any(side * curve.slack <= ROUNDING for curve in self.curves)

    def as_change(self, bound: float) -> float:
        """Turn a bound on mean d into one on `change`, which can be read against the margin."""
        gain = bound / self.baseline - self.margin
        return max(-1.0, -gain if self.lower_is_better else gain)


def measure(check: Check, min_users: int, alpha: float = ALPHA, use: Use = "must pass") -> CheckResult:
    """Bound the mean of d, with errors clustered by user. The check needs at least two users.

    A sample may hold none of the rare users who lose everything, so L counts one made-up user who does.
    Under `min_users` H likewise counts one who gains everything, or two unlucky users could fail a model.
    """
    users = len(check.candidate)
    weights = check.requests
    clusters = check.clusters
    cluster_count = len(clusters.requests)
    identical = check.same_lists and bool(np.abs(check.candidate - check.baseline).max() <= ROUNDING)
    candidate = clusters.baseline if identical else clusters.candidate
    d = _slack(candidate, clusters.baseline, check.margin, check.lower_is_better)
    mean, error = clustered_mean(d, clusters.requests)

    def with_made_up_user(per_request: float) -> tuple[float, float]:
        """Return the mean and its error with one more user, who makes the usual number of requests."""
        requests = weights.mean()
        return clustered_mean(np.append(d, per_request * requests), np.append(clusters.requests, requests))

    loss = worst_loss(check)
    lower_mean, lower_error = with_made_up_user(-loss)
    if users >= min_users:
        upper_mean = mean
        upper_error = error
        upper_clusters = cluster_count
    else:
        upper_mean, upper_error = with_made_up_user(loss)
        upper_clusters = cluster_count + 1
    return CheckResult(
        label=check.label,
        margin=check.margin,
        users=users,
        candidate=float(check.candidate.sum() / weights.sum()),
        baseline=float(check.baseline.sum() / weights.sum()),
        low=lower_mean + float(t_quantile(alpha, cluster_count + 1)) * lower_error,
        high=upper_mean - float(t_quantile(alpha, upper_clusters)) * upper_error,
        p_loss=_chance_of_no_loss(upper_mean, upper_error, upper_clusters),
        identical=identical,
        alpha=alpha,
        spread=error * users**0.5,
        worst_loss=loss,
        use=use,
        curves=tuple(measure(curve, min_users, alpha, use) for curve in check.curves),
        lower_is_better=check.lower_is_better,
    )


def _slack(candidate: Amount, baseline: Amount, margin: float, lower_is_better: bool) -> Amount:
    return (1 + margin) * baseline - candidate if lower_is_better else candidate - (1 - margin) * baseline


def worst_loss(check: Check) -> float:
    """Return what the made-up user loses per request. Without an upper bound, that goes by the largest sum."""
    if check.is_share:
        return 1.0
    largest = max(check.candidate.max(), check.baseline.max())
    return unbounded_loss(largest, check.requests)


def unbounded_loss(largest_sum: float, requests: Floats) -> float:
    """Return the made-up user's loss per request, given the largest sum of any real one."""
    return float(_BEYOND_LARGEST * largest_sum / requests.mean())


def clustered_mean(sums: Floats, weights: Floats) -> tuple[float, float]:
    """Return Σ sums / Σ weights and its standard error. Each entry is one cluster's, such as a user's."""
    moments = Moments.of(sums, weights)
    return moments.mean.item(), moments.standard_error.item()


def _chance_of_no_loss(mean: float, error: float, users: int) -> float:
    return float(stdtr(users - 1, mean / error)) if error else float(mean >= 0)
