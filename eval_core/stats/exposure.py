"""The reward per request that a model would earn, estimated from what another system showed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats, Ints
from eval_core.common.plurals import counted
from eval_core.stats.curve_errors import CurveErrors, groups_of, reward_shifts, sum_by_group
from eval_core.stats.intervals import CONFIDENCE, t_quantile
from eval_core.stats.reweighting import Shown, UserSums

REWARD = "estimated reward per request"  # its name beside those of metrics
MIN_EFFECTIVE_SIZE = 100
MIN_SUPPORT = 0.95
MAX_SUPPORT = 1.05

_SCHEMA = pl.Schema(
    {"model": pl.String, "versus": pl.String}
    | dict.fromkeys(("value", "low", "high", "support", "effective_size"), pl.Float64)
    | {"requests": pl.Int64, "advice": pl.String}
    | dict.fromkeys(("curve_low", "curve_high"), pl.Float64)
)


@dataclass(frozen=True)
class RewardEstimate:
    """An estimated reward per request with its 95% interval, or only bounds where the log cannot support a value.

    Attributes:
        value: The reward per request, or None, and then `advice` says why.
        low, high: The 95% interval of `value`, or the bounds where there is no value.
        support: The share of the lists, weighted by position, that the logged requests could have shown.
        effective_size: How many equally weighted rewards the estimate is worth.
        requests: How many requests were logged.
        advice: Why there is no value, and what to log instead.
        repeated_rows: How many impressions were dropped because their request had shown the item already.
        curve_low, curve_high: The least and the most that `value` is under position curves from flat to
            position^−1.5. They are None if the curve is known.
        rows_without_id: How many rows of the impressions and the lists were dropped as padding or for a missing id.
        curve: Where the position curve comes from: "default", "declared" or "measured".
        curve_fault: What is wrong with the declared curve, or with the shuffled requests.
        curve_advice: How much shuffled traffic would measure the curve.
        position_curve: What the shuffled requests show of the curve, whether or not there are enough of them.
    """

    value: float | None
    low: float
    high: float
    support: float
    effective_size: float
    requests: int
    advice: str | None
    repeated_rows: int
    curve_low: float | None = None
    curve_high: float | None = None
    rows_without_id: int = 0
    curve: str | None = None
    curve_fault: str | None = None
    curve_advice: str | None = None
    position_curve: pl.DataFrame | None = field(default=None, repr=False, compare=False)


class _Ratio(NamedTuple):
    """A ratio of two sums, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class RewardTotals:
    """The sums over a batch of users from which rewards are estimated. Batches that share no user add up.

    Each user is a vector: their requests, then each model's reward, covered and listed sums. Every figure is
    a ratio of two weightings of it, so the vectors' sums and products give every error, clustered by user.
    """

    models: tuple[str, ...]
    users: int
    sums: Floats
    products: Floats
    squared_terms: Floats  # per model
    other_rewards: Floats  # per model and other position curve
    largest_reward: float
    repeated_rows: int
    # Under a measured curve, groups of users take the users' place in the errors.
    by_group: Floats | None = None

    @classmethod
    def of(cls, shown: Shown, models: Mapping[str, UserSums], errors: CurveErrors | None = None) -> Self:
        """Return the totals of one batch. Users who made no request are left out."""
        parts = [part for sums in models.values() for part in (sums.reward, sums.covered, sums.listed)]
        vectors = np.array([shown.requests, *parts], dtype=np.float64)
        other_rewards = [[reward.sum() for reward in sums.other_rewards.values()] for sums in models.values()]
        return cls(
            models=tuple(models),
            users=int(np.count_nonzero(shown.requests)),
            sums=vectors.sum(axis=1),
            products=vectors @ vectors.T,
            squared_terms=np.array([sums.squared_terms for sums in models.values()]),
            other_rewards=np.array(other_rewards),
            largest_reward=float(shown.reward.max(initial=0)),
            repeated_rows=shown.repeated_rows,
            by_group=_by_group(vectors, groups_of(shown.user_ids), models, errors) if errors else None,
        )

    def __add__(self, other: "RewardTotals") -> "RewardTotals":
        if self.models != other.models:
            raise ValueError(f"Totals of {self.models} cannot be added to those of {other.models}.")
        return RewardTotals(
            self.models,
            self.users + other.users,
            self.sums + other.sums,
            self.products + other.products,
            self.squared_terms + other.squared_terms,
            self.other_rewards + other.other_rewards,
            max(self.largest_reward, other.largest_reward),
            self.repeated_rows + other.repeated_rows,
            None if self.by_group is None or other.by_group is None else self.by_group + other.by_group,
        )

    def estimate(self, model: str) -> RewardEstimate:
        """Estimate the model's reward per request, or bound it where the log cannot support a value."""
        requests, reward, covered, listed = self._weightings(model)
        earned = self._ratio(reward, requests)
        support = self._ratio(covered, listed)
        squares = self.squared_terms[self.models.index(model)]
        size = float((reward @ self.sums) ** 2 / squares) if squares else 0.0
        low = max(0.0, earned.low)
        high = earned.high
        advice = _advice(self.users, bool(listed @ self.sums), support, size)
        if self.users < 2 or support.low > MAX_SUPPORT:  # the log says nothing that can be trusted
            low = 0.0
            high = self.largest_reward * self._ratio(listed, requests).value
        elif advice:  # at best, whatever the log could not show earns the largest reward
            high = max(high, self._ratio(reward + self.largest_reward * (listed - covered), requests).high)
        value = None if advice else earned.value
        estimate = RewardEstimate(
            value, low, high, support.value, size, int(self.sums[0]), advice, self.repeated_rows
        )
        return estimate if advice else _with_curves(estimate, self._other_rewards(model))

    def difference(self, model: str, versus: str) -> RewardEstimate:
        """Estimate `model` less `versus` on the same requests, with the smaller support and effective size."""
        first = self.estimate(model)
        second = self.estimate(versus)
        support = min(first.support, second.support)
        size = min(first.effective_size, second.effective_size)
        both = replace(first, support=support, effective_size=size, curve_low=None, curve_high=None)
        if first.advice or second.advice:
            advice = f"{model}: {first.advice}" if first.advice else f"{versus}: {second.advice}"
            low = first.low - second.high
            high = first.high - second.low
            return replace(both, value=None, low=low, high=high, advice=advice)
        requests, reward, _, _ = self._weightings(model)
        _, versus_reward, _, _ = self._weightings(versus)
        gap = self._ratio(reward - versus_reward, requests)
        other_gaps = self._other_rewards(model) - self._other_rewards(versus)
        return _with_curves(replace(both, **gap._asdict()), other_gaps)

    def table(self) -> pl.DataFrame:
        """Return a row per model, with a null `versus`, and a row per pair of models."""
        estimates = [(model, None, self.estimate(model)) for model in self.models]
        differences = [(*pair, self.difference(*pair)) for pair in combinations(self.models, 2)]
        rows = [
            {"model": model, "versus": versus, **vars(row)}
            for model, versus, row in (*estimates, *differences)
        ]
        return pl.DataFrame(rows, _SCHEMA)

    def _other_rewards(self, model: str) -> Floats:
        return np.asarray(self.other_rewards[self.models.index(model)])

    def _weightings(self, model: str) -> Floats:
        """Return the weightings that pick out requests, and this model's reward, covered and listed sums."""
        first = 1 + 3 * self.models.index(model)
        return np.eye(len(self.sums))[[0, first, first + 1, first + 2]]

    def _ratio(self, numerator: Floats, denominator: Floats) -> _Ratio:
        total = float(denominator @ self.sums)
        if not total:
            return _Ratio(0.0, 0.0, 0.0)
        value = float(numerator @ self.sums) / total
        if self.users < 2:
            return _Ratio(value, -np.inf, np.inf)
        residual = numerator - value * denominator
        clusters, products = self._clusters
        squares = max(0.0, float(residual @ products @ residual)) * clusters / (clusters - 1)
        reach = float(t_quantile((1 + CONFIDENCE) / 2, clusters) * np.sqrt(squares) / total)
        return _Ratio(value, value - reach, value + reach)

    @cached_property
    def _clusters(self) -> tuple[int, Floats]:
        """How many independent vectors there are, and their products."""
        if self.by_group is None:
            return self.users, self.products
        return int(self.by_group.any(axis=0).sum()), self.by_group @ self.by_group.T


def _by_group(vectors: Floats, group: Ints, models: Mapping[str, UserSums], errors: CurveErrors) -> Floats:
    """Return each group's vector. Its rewards include what it adds to everyone's through the curve."""
    by_group = np.array([sum_by_group(group, part) for part in vectors])
    for rewards, sums in zip(by_group[1::3], models.values(), strict=True):
        rewards += reward_shifts(errors.parts, [slopes.sum() for slopes in sums.slopes.values()])
    return by_group


def _with_curves(estimate: RewardEstimate, sums: Floats) -> RewardEstimate:
    """Add the range of the estimate, from its sums under the other position curves."""
    if not len(sums):
        return estimate
    values = sums / estimate.requests
    return replace(estimate, curve_low=float(values.min()), curve_high=float(values.max()))


def _advice(users: int, has_lists: bool, support: _Ratio, effective_size: float) -> str | None:
    """Return why there can be no value and what to log instead, or None."""
    if users < 2:
        return "The impressions hold fewer than two users. Log the requests of more users."
    if not has_lists:
        return (
            "The model has no list for any user in the impressions. Check that the lists and the impressions "
            "use the same user ids."
        )
    if support.high < MIN_SUPPORT:
        return (
            f"Only {support.value:.0%} of the model's recommendations, weighted by position, could have been shown in "
            "the logged requests. Serve a share of requests at random, or from this model, and log each item's "
            "propensity."
        )
    if support.low > MAX_SUPPORT:
        return (
            f"The logged propensities are too small: weighted by them, the impressions cover {support.value:.0%} of "
            "the model's recommendations, where at most 100% is possible. Log the chance that the request showed "
            "the item at any position, not just at the position that it had."
        )
    if effective_size < MIN_EFFECTIVE_SIZE:
        return (
            f"The estimate rests on an effective sample of {counted(int(effective_size), 'reward')}, and needs "
            f"{MIN_EFFECTIVE_SIZE}. Log more requests, or serve a larger share of them at random or from this model."
        )
    return None
