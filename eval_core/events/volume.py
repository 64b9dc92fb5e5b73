"""How many events a day usually has, and whether chance could explain a shortfall."""

import datetime as dt
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import sqrt
from statistics import median

WEEKS = 8  # of history that show how much counts vary
_LEVEL_WEEKS = 4  # of those, the ones that set the usual count
_CHANCE = 1e-4
_NORMAL_MEDIAN_DEVIATION = 0.6745


@dataclass(frozen=True)
class Usual:
    """A day's usual events. They are negative binomial: Poisson, with the variance that baskets and busy days add."""

    count: float = 0
    variance: float = 0
    weekdays: int = 0  # how many days of the same weekday it rests on

    @classmethod
    def total(cls, days: Iterable["Usual"]) -> "Usual":
        days = list(days)
        return cls(sum(day.count for day in days), sum(day.variance for day in days))

    def rules_out(self, count: int) -> bool:
        """Return whether the count is under half the usual one, and too low to be chance.

        >>> Usual(60, 75).rules_out(0), Usual(3, 4).rules_out(0), Usual(1e6, 2e6).rules_out(900_000)
        (True, False, False)
        """
        if count >= self.count / 2:
            return False
        from scipy.special import betainc

        successes = self.count**2 / (self.variance - self.count)
        return bool(betainc(successes, count + 1, self.count / self.variance) < _CHANCE)


def usual_count(history: Mapping[dt.date, int], day: dt.date) -> Usual:
    """Return the median of the day's weekday or, in a log too young to have one, of all days.

    Medians keep earlier holes from looking normal.
    """
    weekday = [count for other, count in history.items() if other.weekday() == day.weekday()]
    comparable = weekday[-_LEVEL_WEEKS:] or list(history.values())
    if not comparable:
        return Usual()
    # The root of a Poisson count has variance 1/4, so a difference of two has 1/2.
    steps = _steps(history, days=7) or _steps(history, days=1) or [0]
    dispersion = max(1, 2 * (median(steps) / _NORMAL_MEDIAN_DEVIATION) ** 2)
    count = median(comparable)
    return Usual(count, count * dispersion * (1 + 1 / len(comparable)), len(weekday))


def _steps(history: Mapping[dt.date, int], days: int) -> list[float]:
    """Return the changes in the root of the count between days so far apart, unless both are empty."""
    pairs = ((count, history.get(day - dt.timedelta(days))) for day, count in history.items())
    return [abs(sqrt(now) - sqrt(before)) for now, before in pairs if before is not None and now + before]
