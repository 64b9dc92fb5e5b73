"""How many users a margin needs, and what margin so many users can support, at 80% power."""

from statistics import NormalDist

import numpy as np

from eval_core.common.arrays import Bools, Floats
from eval_core.gate.checks import ALPHA, ROUNDING

POWER = 0.8
# Assumed between two trainings of one recipe, where no second model is at hand to measure it.
TYPICAL_CORRELATION = 0.75

_Z_BOUND, _Z_POWER = NormalDist().inv_cdf(1 - ALPHA), NormalDist().inv_cdf(POWER)
_USERS = np.geomspace(2, 1e10, 2_000)
_MARGINS = np.geomspace(1e-5, 1, 2_000, endpoint=False)


def users_to_settle(slack: float, spread: float) -> float | None:
    """The users at which a check would pass, or fail, if d kept this mean and standard deviation.

    None if the mean is so near 0 that no real number of users would do.
    """
    if abs(slack) <= ROUNDING:
        return None
    if slack > 0:
        return _first(_USERS, _would_pass(_USERS, slack, spread))
    return _first(_USERS, -slack * np.sqrt(_USERS) > (_Z_BOUND + _Z_POWER) * spread)


def smallest_detectable_loss(baseline: Floats, other: Floats | None = None) -> float | None:
    """The smallest margin at which a candidate that is as good as the baseline passes 80% of the time.

    `other` holds a similar model's values on the same users, and shows how closely two models agree user by
    user. None if there is no such margin.

    >>> round(smallest_detectable_loss(np.tile([0.0, 0.0, 0.0, 0.4], 2_500)), 2)
    0.03
    """
    if len(baseline) < 2:
        return None
    kept, deviation = 1 - _MARGINS, float(baseline.std(ddof=1))
    correlation = TYPICAL_CORRELATION
    if other is not None and min(deviation, other.std()) > ROUNDING:
        correlation = float(np.corrcoef(baseline, other)[0, 1])
    spread = deviation * np.sqrt(_MARGINS**2 + 2 * kept * (1 - correlation))
    return _first(_MARGINS, _would_pass(len(baseline), _MARGINS * baseline.mean(), spread))


def _would_pass(users: Floats | int, slack: Floats | float, spread: Floats | float) -> Bools:
    """Whether L > 0 often enough, in sums over users. Each 1 is the made-up user's part."""
    variance = users * np.square(spread)
    return np.greater(users * slack - 1, _Z_BOUND * np.sqrt(variance + 1) + _Z_POWER * np.sqrt(variance))


def _first(grid: Floats, enough: Bools) -> float | None:
    return float(grid[enough][0]) if enough.any() else None
