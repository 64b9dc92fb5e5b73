"""Logged rewards, reweighted to the positions that a model would have given the same items."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats, Ints, runs
from eval_core.common.ids import UNKNOWN
from eval_core.common.plurals import counted
from eval_core.errors import InputError
from eval_core.ranking.pairs import Pairs, pair_keys
from eval_core.ranking.placements import Top
from eval_core.stats.curve_errors import CurveErrors

# Where the curve is unknown, rewards are also estimated under θ = p^−s. These are the s, by the column that keeps
# each user's reward under them.
EXPONENTS = {f"reward_{exponent:g}": exponent for exponent in (0.0, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5)}
_NUDGE = 1e-6  # the share by which θ is raised to find how a reward follows it


@dataclass(frozen=True)
class PositionCurve:
    """How often each of the `k` positions that a model shows is looked at: in proportion to θ(p).

    θ is `curve`, which starts at position 1, or p^−`exponent`, or by default 1 / log2(p + 1).

    >>> PositionCurve(k=2, curve=[0.8, 0.4]).at(np.array([2, 1])).tolist()
    [0.5, 1.0]
    """

    k: int = 10
    curve: Sequence[float] | None = None
    exponent: float | None = None
    errors: CurveErrors | None = field(default=None, compare=False)  # if `curve` was measured

    def __post_init__(self) -> None:
        if not isinstance(self.k, int | np.integer) or self.k < 1:
            raise InputError(f"k is {self.k!r}. Give the number of items that a request shows, such as 10.")
        if self.curve is None:
            return
        if len(self.curve) < self.k:
            raise InputError(
                f"position_curve has {counted(len(self.curve), 'value')}, but k is {self.k}. "
                "Give a value for each position."
            )
        if not all(0 < value < np.inf for value in self.curve):
            raise InputError(
                "position_curve must hold numbers above 0: how often each position is looked at."
            )

    @property
    def alternatives(self) -> dict[str, "PositionCurve"]:
        """The curves that may hold instead, by the column that keeps each user's reward under them."""
        if self.curve is not None:
            return {}
        return {column: PositionCurve(self.k, exponent=exponent) for column, exponent in EXPONENTS.items()}

    @property
    def nudged(self) -> dict[str, "PositionCurve"]:
        """A measured curve with each of its estimates a little higher, by the column that keeps the slope."""
        if self.errors is None:
            return {}
        measured = np.array(self.curve)
        return {
            column: PositionCurve(self.k, (measured * (1 + _NUDGE * (self.errors.pool == pool))).tolist())
            for pool, column in enumerate(self.errors.columns)
        }

    def at(self, position: Ints) -> Floats:
        """Return θ at each position, from 1. Past the end of a measured curve, it is the last value."""
        if self.exponent is not None:
            return np.asarray(position.astype(np.float64) ** -self.exponent)
        if self.curve is None:
            return np.asarray(1 / np.log2(position + 1.0))
        # Scaled to a peak of 1, so that θ times the largest reward bounds what a position can earn.
        return np.array(self.curve, dtype=np.float64).take(position - 1, mode="clip") / max(self.curve)

    def of_slots(self, slots: "Slots") -> Floats:
        """Return θ for each row. A tie shares its positions evenly among the members that are named."""
        running = np.concatenate([[0.0], np.cumsum(self.at(np.arange(1, slots.end.max(initial=0) + 1)))])
        theta: Floats = (running[slots.end] - running[slots.start]) / slots.sharers
        return theta


@dataclass(frozen=True)
class Slots:
    """For each row of a top k, the positions that its tie takes, and how many items share them."""

    start: Ints
    end: Ints
    sharers: Ints

    @classmethod
    def of(cls, top: Top, k: int) -> "Slots":
        end = np.minimum(top.above + top.tied, k)
        start = np.minimum(top.above, end)
        _, named = runs(top.request, top.above)
        return cls(start, end, np.maximum(np.repeat(named, named), end - start))

    def __getitem__(self, rows: Ints) -> "Slots":
        return Slots(self.start[rows], self.end[rows], self.sharers[rows])


@dataclass(frozen=True)
class Shown:
    """One batch's impressions, in any order. No request shows an item twice."""

    user: Ints
    item: Ints  # UNKNOWN for an item that has no code
    position: Ints  # from 1
    reward: Floats
    propensity: Floats
    requests: Ints  # per user of the batch
    repeated_rows: int  # dropped, because they showed an item again
    user_ids: pl.Series


@dataclass(frozen=True)
class UserSums:
    """Sums over each user's requests, for one model."""

    reward: Floats  # Σ z, where z = reward · θ_new / (θ_position · propensity)
    covered: Floats  # Σ θ_new / propensity
    listed: Floats  # Σ θ of the model's list: what `covered` averages if every item can be shown
    squared_terms: float  # Σ z² over all users
    other_rewards: dict[str, Floats]  # `reward` under each of the curve's alternatives
    slopes: dict[str, Floats]  # how `reward` follows the logarithm of each estimate of a measured curve


def user_sums(shown: Shown, top: Top, assumed: PositionCurve) -> UserSums:
    """Sum each user's reweighted rewards. A user without a list earns nothing."""
    users = len(shown.requests)
    slots = Slots.of(top, assumed.k)
    coded = np.flatnonzero(top.item != UNKNOWN)
    coded = coded[np.argsort(pair_keys(top.request[coded], top.item[coded]))]
    known = np.flatnonzero(shown.item != UNKNOWN)
    found, pair = Pairs(top.request[coded], top.item[coded], users).find(shown.user[known], shown.item[known])
    # The impressions of listed items, and the rows of `top` that list them.
    rows = known[found]
    top_rows = coded[pair]
    is_rewarded = shown.reward[rows] > 0
    rewarded = rows[is_rewarded]
    rewarded_slots = slots[top_rows[is_rewarded]]

    def terms(curve: PositionCurve) -> Floats:
        weight = curve.of_slots(rewarded_slots) / shown.propensity[rewarded]
        return np.asarray(shown.reward[rewarded] * weight / curve.at(shown.position[rewarded]))

    def per_user(user: Ints, values: Floats) -> Floats:
        return np.bincount(user, values, minlength=users).astype(np.float64)

    theta = assumed.of_slots(slots)
    z = terms(assumed)
    return UserSums(
        reward=per_user(shown.user[rewarded], z),
        covered=per_user(shown.user[rows], theta[top_rows] / shown.propensity[rows]),
        listed=per_user(top.request, theta) * shown.requests,
        squared_terms=float(z @ z),
        other_rewards={
            column: per_user(shown.user[rewarded], terms(curve))
            for column, curve in assumed.alternatives.items()
        },
        slopes={
            column: per_user(shown.user[rewarded], (terms(curve) - z) / _NUDGE)
            for column, curve in assumed.nudged.items()
        },
    )
