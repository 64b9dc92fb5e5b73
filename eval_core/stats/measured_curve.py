"""Measure the position curve on shuffled requests, and choose the curve under which rewards are estimated."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats, Ints
from eval_core.common.plurals import counted
from eval_core.stats.curve_errors import GROUPS, CurveErrors
from eval_core.stats.intervals import CONFIDENCE, ROUNDING, t_quantile
from eval_core.stats.reweighting import PositionCurve

POOLED_DAYS = 28  # of shuffled requests, which end with the window
MIN_REWARDS = 25  # at each position. Its θ is then known to about 20%
_POOL_WIDTH = 0.1  # Past k, positions share an estimate over at least this share of their depth.
_MOST_UNMEASURED = 0.01  # the share of the rewards that may lie deeper than the measured curve
_TOLERANCE = 1.05  # A declared θ is contradicted only if it is clearly off by more than this factor.
_FALSE_ALARMS = 0.001  # The curve is tested every night.


class ShuffledTraffic(NamedTuple):
    """Rewards of the shuffled requests that show position 1, by group of users and position."""

    requests: int
    rewards: Floats
    first_rewards: Floats  # at position 1, of the requests that show this position too
    is_random: bool  # False if the same items keep to the same end of these requests


class LoggedTraffic(NamedTuple):
    """All impressions of the window, by position."""

    shown: Floats
    rewards: Floats
    squared_rewards: Floats


@dataclass(frozen=True, eq=False)
class ChosenCurve:
    """The curve that rewards are estimated under, and what a user should know about it."""

    curve: PositionCurve
    source: Literal["default", "declared", "measured"]
    fault: str | None = None  # what is wrong with the declared curve, or with the shuffled requests
    advice: str | None = None  # what it would take to measure one, if the default is used
    table: pl.DataFrame | None = None  # `position_curves`, if there are shuffled requests

    @property
    def facts(self) -> dict[str, Any]:
        """The curve's columns of the table `exposure`."""
        return {"curve": self.source, "curve_fault": self.fault, "curve_advice": self.advice}


def choose_curve(
    assumed: PositionCurve, logged: LoggedTraffic, shuffled: ShuffledTraffic | None
) -> ChosenCurve:
    """Return a declared curve unless shuffled requests contradict it, or else the measured one, or the default."""
    fault = None
    if shuffled and not shuffled.is_random:
        shuffled = None
        fault = (
            "The requests marked as shuffled are not in a random order: the same items keep appearing at the top. "
            "These requests are not used to measure the position curve. Mark only requests in which every order was "
            "equally likely."
        )
    measurement = _Measurement(shuffled, assumed.k) if shuffled else None
    table = measurement.table(assumed) if measurement else None
    if assumed.curve is not None:
        contradiction = measurement.contradiction(assumed) if measurement else None
        if not contradiction:
            return ChosenCurve(assumed, "declared", fault, table=table)
        fault = contradiction
    if advice := _advice(assumed.k, logged, measurement):
        return ChosenCurve(PositionCurve(assumed.k), "default", fault, advice, table)
    assert measurement
    return ChosenCurve(measurement.curve(), "measured", fault, table=table)


@dataclass(frozen=True)
class _Measurement:
    """θ at a position is its reward over that of position 1 in the same requests, so slates of any length compare."""

    traffic: ShuffledTraffic
    k: int

    @cached_property
    def pool(self) -> Ints:
        """The number of each position's estimate. Past k, neighbours share one until it has enough rewards."""
        rewards = self.traffic.rewards
        ends = list(range(1, self.k + 1))
        for end in range(self.k + 1, rewards.shape[1] + 1):
            start = ends[-1]
            is_wide_enough = end - start >= int(_POOL_WIDTH * start)
            if is_wide_enough and _effective(rewards[:, start:end].sum(axis=1)) >= MIN_REWARDS:
                ends.append(end)
        if len(ends) > self.k:
            ends[-1] = rewards.shape[1]
        return np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))

    @cached_property
    def effective_rewards(self) -> Floats:
        """The effective number of rewards at each of the first k positions."""
        return np.array([_effective(rewards) for rewards in self.traffic.rewards.T[: self.k]])

    @cached_property
    def values(self) -> Floats:
        """Each estimate of θ. It is NaN without a reward at position 1."""
        rewards, first_rewards = self._sums
        return _shares(rewards.sum(axis=0), first_rewards.sum(axis=0))

    @cached_property
    def parts(self) -> Floats:
        """What each group adds to the logarithm of each estimate."""
        rewards, first_rewards = self._sums
        return _shares(rewards, rewards.sum(axis=0)) - _shares(first_rewards, first_rewards.sum(axis=0))

    def interval(self, chance: float) -> tuple[Floats, Floats]:
        """Return the bounds that hold each estimate's truth with this chance."""
        error = np.sqrt(np.square(self.parts).sum(axis=0) * GROUPS / (GROUPS - 1))
        factor = np.exp(t_quantile((1 + chance) / 2, GROUPS) * error)
        return self.values / factor, self.values * factor

    def curve(self) -> PositionCurve:
        return PositionCurve(
            self.k, self.values[self.pool].tolist(), errors=CurveErrors(self.pool, self.parts)
        )

    def table(self, assumed: PositionCurve) -> pl.DataFrame:
        positions = np.arange(1, len(self.pool) + 1)
        low, high = self.interval(CONFIDENCE)
        columns = {
            "position": positions,
            "value": self.values[self.pool],
            "ci_low": low[self.pool],
            "ci_high": high[self.pool],
            "assumed": _relative(assumed, positions),
        }
        return pl.DataFrame(columns, nan_to_null=True).with_columns(requests=self.traffic.requests)

    def contradiction(self, declared: PositionCurve) -> str | None:
        """Describe the position at which the declared curve is furthest off, if it clearly is."""
        theta = _relative(declared, np.arange(1, self.k + 1))
        low, high = (bound[: self.k] for bound in self.interval(1 - _FALSE_ALARMS / self.k))
        is_known = np.minimum(self.effective_rewards, self.effective_rewards[0]) >= MIN_REWARDS
        factor_off = np.where(is_known, np.fmax(low / theta, theta / high), 0)
        worst = int(np.nan_to_num(factor_off).argmax())
        if not factor_off[worst] > _TOLERANCE:
            return None
        return (
            f"Shuffled requests contradict `position_curve`, so the declared curve is not used. Position {worst + 1} "
            f"is looked at {self.values[worst]:.2f} times as often as the first, not {theta[worst]:.2f} times as "
            "declared. Remove `position_curve`."
        )

    @cached_property
    def _sums(self) -> tuple[Floats, Floats]:
        """The traffic's two sums by group and estimate."""
        starts = np.flatnonzero(np.diff(self.pool, prepend=-1))
        measured = slice(len(self.pool))
        rewards = np.add.reduceat(self.traffic.rewards[:, measured], starts, axis=1)
        return rewards, np.add.reduceat(self.traffic.first_rewards[:, measured], starts, axis=1)


def _advice(k: int, logged: LoggedTraffic, measurement: _Measurement | None) -> str | None:
    """Return what shuffled traffic is lacking, or None if there is enough."""
    if not logged.shown[k - 1] and logged.shown.any() and not (measurement and measurement.values[k - 1] > 0):
        deepest = np.flatnonzero(logged.shown[:k]).max(initial=0) + 1
        return (
            f"No position curve can be measured, as k is {k} and requests end at position {deepest}. "
            f"Lower `k` to {deepest}."
        )
    enough = _requests_needed(k, logged)
    if not measurement:
        return (
            f"No position curve is declared or measured. About {_rounded_up(enough):,} shuffled requests in "
            f"{POOLED_DAYS} days would measure it. Shuffle each of those requests from position 1 on, and mark its "
            "rows in a column `shuffled`."
        )
    requests = measurement.traffic.requests
    scarcest = int(measurement.effective_rewards.argmin())
    rewards = measurement.effective_rewards[scarcest]
    if rewards < MIN_REWARDS or not np.all(measurement.values > 0):
        enough = max(enough, requests * MIN_REWARDS / np.clip(rewards, 1, MIN_REWARDS))
        return (
            f"Too few requests are shuffled to measure the position curve: {counted(requests, 'shuffled request')} "
            f"gave about {int(rewards)} of the {MIN_REWARDS} rewards needed at position {scarcest + 1}. About "
            f"{_rounded_up(enough):,} shuffled requests in {POOLED_DAYS} days would be enough, if they show that "
            "position."
        )
    depth = len(measurement.pool)
    unmeasured = logged.rewards[depth:].sum()
    if unmeasured > _MOST_UNMEASURED * logged.rewards.sum():
        return (
            f"Shuffled requests measure the position curve only down to position {depth}, and "
            f"{unmeasured / logged.rewards.sum():.0%} of the rewards are at lower positions. Shuffle more of the "
            "requests that show those positions."
        )
    return None


def _requests_needed(k: int, logged: LoggedTraffic) -> float:
    """Return how many requests like the logged ones hold enough rewards at each of the first k positions."""
    effective = np.nan_to_num(_shares(np.square(logged.rewards[:k]), logged.squared_rewards[:k]))
    return float(logged.shown[0] * MIN_REWARDS / max(effective.min(), 1))


def _effective(rewards: Floats) -> float:
    """Return how many equal rewards of different users these sums by group are worth."""
    if not rewards.any():
        return 0.0
    return 1 / max(float(np.square(rewards / rewards.sum() - 1 / GROUPS).sum()), ROUNDING)


def _shares(parts: Floats, wholes: Floats) -> Floats:
    return np.asarray(np.divide(parts, wholes, out=np.full(parts.shape, np.nan), where=wholes > 0))


def _relative(curve: PositionCurve, positions: Ints) -> Floats:
    theta = curve.at(positions)
    return np.asarray(theta / theta[0])


def _rounded_up(count: float) -> int:
    """Round a count up to two significant digits.

    >>> _rounded_up(12_345)
    13000
    """
    step = 10 ** max(0, len(str(int(count))) - 2)
    return int(math.ceil(count / step) * step)
