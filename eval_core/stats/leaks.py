"""Detect a model that was trained on the first days of its window.

Such a model hits those days' items far too often or, if it leaves out what it has seen, almost never. Either way
its hit rate has a step between two days. docs/gate.md gives the rule and its measured error rates.
"""

from dataclasses import asdict, dataclass
from statistics import NormalDist

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats

_MIN_PAIRS = 30  # on each side of a boundary
_MIN_Z = 3.7
_MIN_RATIO = 1.3
_IDLE_QUANTILES = (0.5, 0.75)
_SUMS = ("pairs", "hits", "expected")

_DAY = pl.Struct({"day": pl.Int64, "pairs": pl.Int64, "hits": pl.Float64, "expected": pl.Float64})
_SCHEMA = pl.Schema(
    {"model": pl.String, "suspected": pl.Boolean, "z": pl.Float64, "ratio": pl.Float64, "boundary": pl.Int64}
    | {"days": pl.List(_DAY), "message": pl.String}
)
_LEAST_ERROR = 1e-6  # where all users are alike, the error is only rounding


@dataclass(frozen=True)
class Day:
    """The relevant pairs of one day of the window."""

    day: int  # 0 is the first
    pairs: int
    hits: float  # the pairs whose item is in their user's list
    expected: float  # the hits that other users' lists would get


@dataclass(frozen=True)
class Leak:
    """The largest step in a model's hit rate. Its figures are None if no boundary has enough pairs."""

    suspected: bool
    z: float | None
    ratio: float | None  # hits per expected hit before the boundary, over the same after it
    boundary: int | None  # the number of days before the step
    days: tuple[Day, ...]

    def describe(self, model: str) -> str | None:
        """Return the finding and its remedy, or None if no leak is suspected."""
        if not (self.suspected and self.ratio):
            return None
        first = "first day" if self.boundary == 1 else f"first {self.boundary} days"
        how = f"{self.ratio:.1f} times" if self.ratio > 1 else f"only {self.ratio:.0%}"
        return (
            f"{model} may have been trained on the window's {first}: it hits those items {how} as often as "
            f"later ones (z = {self.z:.1f}). Check where its training data ends."
        )


def find_leak(hits: pl.DataFrame, tests: int = 1) -> Leak:
    """Look for a step in one model's hits.

    `hits` has `user_id`, `day`, the sums `pairs`, `hits` and `expected`, and `idle`: the time from the user's
    last event to the cutoff, in any unit. Its pairs are those new to their user: a model hits repeats anyway,
    which would hide the step. Several windows may be stacked. `tests` is the number of such searches that
    share one error rate.
    """
    days = _by_day(hits)
    boundaries = [
        day.day
        for number, day in enumerate(days)
        if min(sum(own.pairs for own in side) for side in (days[:number], days[number:])) >= _MIN_PAIRS
    ]
    if not boundaries:
        return Leak(False, None, None, None, days)
    z, boundary = max(zip(_steps(hits, boundaries), boundaries, strict=True), key=lambda own: abs(own[0]))
    ratio = _ratio(days, boundary)
    least_z = -NormalDist().inv_cdf(NormalDist().cdf(-_MIN_Z) / tests)
    size = ratio ** np.sign(z)
    # An honest model, too, knows more about the first hours of a user who was active at the cutoff. A leak
    # shows just as well among the users who had been away for longest, so they must show half of the step.
    away = (hits.filter(pl.col("idle") >= pl.col("idle").quantile(share)) for share in _IDLE_QUANTILES)
    shows_when_away = all(_ratio(_by_day(own), boundary) ** np.sign(z) > size**0.5 for own in away)
    return Leak(bool(abs(z) > least_z and size > _MIN_RATIO and shows_when_away), z, ratio, boundary, days)


def leak_table(hits: pl.DataFrame) -> pl.DataFrame:
    """Return the `leaks` table, a row per model, from `find_leak`'s columns and `model`."""
    leaks = {str(model): find_leak(own) for (model,), own in hits.group_by("model", maintain_order=True)}
    rows = [
        {"model": model, **asdict(leak), "message": leak.describe(model)} for model, leak in leaks.items()
    ]
    return pl.DataFrame([row | {"days": list(row["days"])} for row in rows], _SCHEMA)


def _by_day(hits: pl.DataFrame) -> tuple[Day, ...]:
    return tuple(Day(*row) for row in hits.group_by("day").agg(pl.col(_SUMS).sum()).sort("day").rows())


def _steps(hits: pl.DataFrame, boundaries: list[int]) -> list[float]:
    """Return, for each boundary, z for the difference in mean (hit − expected), clustered by user."""
    user = hits["user_id"].rank("dense").to_numpy().astype(np.int64) - 1
    day, users = hits["day"].to_numpy(), int(user.max()) + 1
    columns = (hits["hits"] - hits["expected"]).to_numpy(), hits["pairs"].to_numpy()

    def per_user(start: int, stop: float) -> Floats:
        rows = (day >= start) & (day < stop)
        return np.array([np.bincount(user[rows], own[rows], users) for own in columns], dtype=np.float64)

    whole, before, steps = per_user(0, np.inf), np.zeros((2, users)), []
    for start, boundary in zip([0, *boundaries], boundaries, strict=False):
        before += per_user(start, boundary)
        (early, early_errors), (late, late_errors) = _mean(*before), _mean(*(whole - before))
        error = float(np.linalg.norm(early_errors - late_errors))
        steps.append((early - late) / max(error, _LEAST_ERROR) if users > 1 else 0.0)
    return steps


def _mean(sums: Floats, counts: Floats) -> tuple[float, Floats]:
    """Return the mean per pair, and each user's share of its error."""
    mean = float(sums.sum() / counts.sum())
    return mean, (sums - mean * counts) / counts.sum()


def _ratio(days: tuple[Day, ...], boundary: int) -> float:
    """Return hits per expected hit before the boundary, over the same after it. It is 1 if a side is empty."""
    sides = [day for day in days if day.day < boundary], [day for day in days if day.day >= boundary]
    if not all(sides):
        return 1.0
    # Half a hit more keeps the ratio finite where a side has none.
    early, late = (
        (sum(day.hits for day in side) + 0.5) / (sum(day.expected for day in side) + 0.5) for side in sides
    )
    return early / late
