"""How many windows a margin needs, and what margin the data can support, at 80% power."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from eval_core.common.arrays import Bools, Floats
from eval_core.gate.checks import ALPHA, CheckResult
from eval_core.stats.intervals import CONFIDENCE, ROUNDING

POWER = 0.8
# Assumed between two trainings of one recipe.
TYPICAL_CORRELATION = 0.75
MOST_WINDOWS = 26  # Nobody is told to backtest further: a shop changes meanwhile.
MARGINS = np.concatenate([np.arange(1, 50), np.arange(50, 1000, 5)]) / 1000  # those that are advised
_MOST_ADVISED = 8  # as a standing setting, since each window costs a training

_z = NormalDist().inv_cdf
_WINDOWS = np.arange(1, MOST_WINDOWS + 1)


@dataclass(frozen=True)
class Advice:
    """Settings of `[gate]` at which a retrained model that is as good as its baseline passes 80% of the time."""

    windows: int
    margin: float

    def __str__(self) -> str:
        return f"windows = {self.windows}, margin = {self.margin:g}"


def advise(sums: Floats, weights: Floats | None, margin: float, windows_in_log: int) -> Advice | None:
    """Return the fewest windows that support `margin`, or else the most that are practical and their margin.

    `sums` and `weights` are one model's on one window, as in `Check`. None if too few users have a hit.

    >>> print(advise(np.tile([0.0, 0.0, 0.0, 0.4], 2_500), None, margin=0.02, windows_in_log=20))
    windows = 3, margin = 0.02
    """
    supported = None
    for windows in range(1, max(1, min(windows_in_log, _MOST_ADVISED)) + 1):
        supported = smallest_detectable_loss(sums, weights=weights, windows=windows)
        if supported and supported <= margin:
            return Advice(windows, margin)
    return Advice(windows, supported) if supported else None


def smallest_detectable_loss(
    baseline: Floats, *, weights: Floats | None = None, windows: int = 1
) -> float | None:
    """Return the smallest margin at which a candidate that is as good as the baseline passes 80% of the time.

    `windows` is how many samples like this one are pooled. None if there is no such margin.

    >>> smallest_detectable_loss(np.tile([0.0, 0.0, 0.0, 0.4], 2_500))
    0.032
    """
    if len(baseline) < 2 or not baseline.any():
        return None
    requests = np.ones(len(baseline)) if weights is None else weights
    mean = baseline.sum() / requests.sum()
    deviation = float(((baseline - mean * requests) / requests.mean()).std(ddof=1))
    spread = deviation * np.sqrt(MARGINS**2 + 2 * (1 - MARGINS) * (1 - TYPICAL_CORRELATION))
    enough = _would_pass(len(baseline) * windows, MARGINS * mean, spread, ALPHA)
    return float(MARGINS[enough][0]) if enough.any() else None


def windows_to_settle(result: CheckResult, windows: int, min_users: int) -> int | None:
    """Return the windows at which a check of so many would pass, or fail, if d kept its mean and spread."""
    more = _WINDOWS[windows < _WINDOWS]
    users = result.users * more / windows
    if result.slack > 0:
        slack = result.slack / result.worst_loss
        spread = result.spread / result.worst_loss
        enough = _would_pass(users, slack, spread, result.alpha) & (users >= min_users)
    else:
        needed = (_z(1 - result.alpha) + _z(POWER)) * result.spread + ROUNDING
        enough = -result.slack * np.sqrt(users) > needed
    return int(more[enough][0]) if enough.any() else None


def windows_to_separate(difference: float, reach: float) -> int | None:
    """Return the windows at which a difference would be clear, given half the width of its 95% interval."""
    needed = (1 + _z(POWER) / _z((1 + CONFIDENCE) / 2)) * reach / max(abs(difference), ROUNDING)
    windows = max(2, math.ceil(needed**2))
    return windows if windows <= MOST_WINDOWS and abs(difference) > ROUNDING else None


def _would_pass(users: Floats | int, slack: Floats | float, spread: Floats | float, alpha: float) -> Bools:
    """Return whether L > 0 often enough, in sums over users. Each 1 is the made-up user's part."""
    variance = users * np.square(spread)
    return np.greater(
        users * slack - 1, _z(1 - alpha) * np.sqrt(variance + 1) + _z(POWER) * np.sqrt(variance)
    )
