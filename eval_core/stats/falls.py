"""Whether tonight's value is clearly below a model's own recent range."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from eval_core.stats.intervals import t_quantile

MIN_NIGHTS = 7
RECENT_NIGHTS = 28

_MEDIAN_TO_DEVIATION = 1.4826  # for normal values
_CONFIDENCE = 0.995
# Neighbouring nights share most of their window, so they can agree far better than next week will.
_SMALLEST_FALL = 0.05


@dataclass(frozen=True)
class UsualRange:
    """Where a model's values lay on recent nights."""

    usual: float  # the median of the recent nights
    floor: float  # the low end of their range


def find_fall(recent: Sequence[float], ci_high: float) -> UsualRange | None:
    """Return the recent range, if tonight's whole interval lies below it.

    `recent` holds earlier nights' values under the same definition, oldest first. The range rests on medians,
    so that one bad night does not hide the next. With under `MIN_NIGHTS` values there is no range yet.

    >>> find_fall([0.2] * 7, ci_high=0.15)
    UsualRange(usual=0.2, floor=0.19)
    """
    values = np.asarray(recent, dtype=np.float64)
    values = values[np.isfinite(values)][-RECENT_NIGHTS:]
    if len(values) < MIN_NIGHTS:
        return None
    usual = float(np.median(values))
    deviation = _MEDIAN_TO_DEVIATION * float(np.median(np.abs(values - usual)))
    # A median deviation is about as sure as a standard deviation of half as many values.
    reach = float(t_quantile(_CONFIDENCE, len(values) / 2 + 1)) * deviation
    floor = usual - max(reach, _SMALLEST_FALL * usual)
    return UsualRange(usual, floor) if ci_high < floor else None
