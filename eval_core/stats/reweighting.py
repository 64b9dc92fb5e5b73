"""Logged rewards, reweighted to the positions that a model would have given the same items."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eval_core.common.arrays import Floats, Ints, runs
from eval_core.common.ids import UNKNOWN
from eval_core.errors import InputError
from eval_core.ranking.batch import Pairs, pair_keys
from eval_core.ranking.placements import Top


@dataclass(frozen=True)
class PositionCurve:
    """A model shows its top `k`, and position p is looked at in proportion to θ(p).

    θ is 1 / log2(p + 1), or else `curve`, which starts at position 1.

    >>> PositionCurve(k=2, curve=[0.8, 0.4]).at(np.array([2, 1])).tolist()
    [0.5, 1.0]
    """

    k: int = 10
    curve: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.k, int | np.integer) or self.k < 1:
            raise InputError(f"k is {self.k!r}. Give the number of items that a request shows, such as 10.")
        if self.curve is None:
            return
        if len(self.curve) < self.k:
            raise InputError(
                f"position_curve has {len(self.curve)} values, and k is {self.k}. Give one for each position."
            )
        if not all(0 < value < np.inf for value in self.curve):
            raise InputError(
                "position_curve must hold numbers above 0: how often each position is looked at."
            )

    def at(self, position: Ints) -> Floats:
        if self.curve is None:
            return np.asarray(1 / np.log2(position + 1.0))
        # Scaled to a peak of 1, so that θ times the largest reward bounds what a position can earn.
        return np.array(self.curve, dtype=np.float64)[position - 1] / max(self.curve)

    def of_top(self, top: Top) -> Floats:
        """Return θ for each row. A tie shares its positions evenly among the members that `top` names."""
        end = np.minimum(top.above + top.tied, self.k)
        start = np.minimum(top.above, end)
        running = np.concatenate([[0.0], np.cumsum(self.at(np.arange(1, end.max(initial=0) + 1)))])
        _, named = runs(top.request, top.above)
        theta: Floats = (running[end] - running[start]) / np.maximum(np.repeat(named, named), end - start)
        return theta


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


@dataclass(frozen=True)
class UserSums:
    """Sums over each user's requests, for one model."""

    reward: Floats  # Σ z, where z = reward · θ_new / (θ_position · propensity)
    covered: Floats  # Σ θ_new / propensity
    listed: Floats  # Σ θ of the model's list: what `covered` averages if every item can be shown
    squared_terms: float  # Σ z² over all users


def user_sums(shown: Shown, top: Top, attention: PositionCurve) -> UserSums:
    """Sum each user's reweighted rewards. A user without a list earns nothing."""
    users, theta = len(shown.requests), attention.of_top(top)
    coded = np.flatnonzero(top.item != UNKNOWN)
    coded = coded[np.argsort(pair_keys(top.request[coded], top.item[coded]))]
    known = np.flatnonzero(shown.item != UNKNOWN)
    found, pair = Pairs(top.request[coded], top.item[coded], users).find(shown.user[known], shown.item[known])
    rows = known[found]
    weight = theta[coded[pair]] / shown.propensity[rows]
    terms = shown.reward[rows] * weight / attention.at(shown.position[rows])

    def per_user(user: Ints, values: Floats) -> Floats:
        return np.bincount(user, values, minlength=users).astype(np.float64)

    return UserSums(
        reward=per_user(shown.user[rows], terms),
        covered=per_user(shown.user[rows], weight),
        listed=per_user(top.request, theta) * shown.requests,
        squared_terms=float(terms @ terms),
    )
