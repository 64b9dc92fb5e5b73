"""Whether a model is clearly above the baseline `random`. The gate and a run's findings share this rule."""

from scipy.special import stdtr

from eval_core.stats.intervals import ROUNDING

# Far stricter than the gate's other tests: two broken models look alike, so only this one can tell.
_ALPHA = 0.001
# Equal scores for most of the catalogue beat `random` slightly but steadily. A real model leads by more.
_LEAD_SHARE = 0.1


def required_lead(random_value: float, bounds: tuple[float, float] = (0.0, 1.0)) -> float:
    """Return the lead that a model must show: a share of the way from `random` to the metric's nearer bound."""
    lowest, highest = bounds
    return _LEAD_SHARE * min(random_value - lowest, highest - random_value) + ROUNDING


def is_lead_shown(excess: float, standard_error: float, users: int) -> bool:
    """Return whether a mean lead over `random`, less the required one, is clearly above 0."""
    if users < 2:
        return False
    if not standard_error:
        return excess > 0
    return bool(stdtr(users - 1, -excess / standard_error) < _ALPHA)
