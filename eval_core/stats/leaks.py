"""Detect a model that was trained on the first days of its window.

Such a model hits those days' items far too often or, if it leaves out what it has seen, almost never. Either way
its hit rate has a step between two days. docs/gate.md gives the rule and its measured error rates.
"""

from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import bdtr

from eval_core.common.arrays import Floats

_MIN_PAIRS = 30  # on each side of a boundary
_MIN_Z = 3.7
# z overstates a step where a side has next to no hits, so an exact test must find the step too.
_MOST_CHANCE = 0.005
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
class DayHits:
    """A model's hits among the relevant pairs of one day of the window."""

    day: int  # 0 is the first
    pairs: int
    hits: float  # the pairs whose item is in their user's list
    expected: float  # the hits that other users' lists would get


@dataclass(frozen=True)
class Leak:
    """The largest step in a model's hit rate. Its figures are None if no boundary has enough pairs."""

    has_step: bool  # too large to be chance
    z: float | None
    ratio: float | None  # hits per expected hit before the boundary, over the same after it
    boundary: int | None  # the number of days before the step
    days: tuple[DayHits, ...]
    is_recipe: bool = False  # it was given only the history, so a step is no cause to hold it back
    outcome: str | None = None  # whose pairs were searched; None for the relevance

    @property
    def suspected(self) -> bool:
        return self.has_step and not self.is_recipe

    def describe(self, model: str) -> str | None:
        """Return the finding and its remedy, or None if there is no step."""
        if not (self.has_step and self.ratio):
            return None
        first = "first day" if self.boundary == 1 else f"first {self.boundary} days"
        how = f"{self.ratio:.1f} times" if self.ratio > 1 else f"only {self.ratio:.0%} of"
        graded = f" for the outcome '{self.outcome}'" if self.outcome else ""
        step = f"its hit rate{graded} there is {how} its rate on later days (z = {self.z:.1f})"
        if self.is_recipe:
            return (
                f"{model} does unusually {'well' if self.ratio > 1 else 'badly'} on the window's {first}: {step}. "
                "A recipe is given only the history, so this is not a leak unless the recipe reads other data."
            )
        return (
            f"{model} may have been trained on the window's {first}: {step}. "
            "Check where its training data ends."
        )


class _Step(NamedTuple):
    """The change in hits per expected hit across one boundary between days."""

    boundary: int
    z: float  # of the difference in hits per expected hit, clustered by user
    is_rare_split: bool  # chance would hardly share the hits out so between the two sides


def find_leak(hits: pl.DataFrame, tests: int = 1, *, is_recipe: bool = False) -> Leak:
    """Look for a step in one model's hits per expected hit.

    `hits` has `user_id`, `day`, the sums `pairs`, `hits` and `expected`, and `idle`: the time from the user's
    last event to the cutoff, in any unit. Its pairs are those new to their user: a model hits repeats anyway,
    which would hide the step. Several windows may be stacked. `tests` is the number of such searches that
    share one error rate.
    """
    days = _by_day(hits)
    steps = _steps(hits, [day.day for day in days[1:]])
    if not steps:
        return Leak(False, None, None, None, days, is_recipe)
    boundary, z, is_rare_split = max(steps, key=lambda step: (step.is_rare_split, abs(step.z)))
    ratio = _ratio(days, boundary)
    least_z = -NormalDist().inv_cdf(NormalDist().cdf(-_MIN_Z) / tests)
    size = ratio ** np.sign(z)
    # An honest model, too, knows more about the first hours of a user who was active at the cutoff. A leak
    # shows just as well among the users who had been away for longest, so they must show half of the step.
    away = (hits.filter(pl.col("idle") >= pl.col("idle").quantile(share)) for share in _IDLE_QUANTILES)
    shows_when_away = all(_ratio(_by_day(rows), boundary) ** np.sign(z) > size**0.5 for rows in away)
    has_step = bool(is_rare_split and abs(z) > least_z and size > _MIN_RATIO and shows_when_away)
    return Leak(has_step, z, ratio, boundary, days, is_recipe)


def find_leak_in_any_outcome(hits: pl.DataFrame, tests: int = 1, *, is_recipe: bool = False) -> Leak:
    """Search the relevance and then each `outcome`, as a leak of a few purchases drowns among many views."""
    outcomes = [None, *hits["outcome"].drop_nulls().unique().sort()]
    leaks = []
    for outcome in outcomes:
        rows = hits.filter(pl.col("outcome").eq_missing(outcome))
        leak = find_leak(rows, tests * len(outcomes), is_recipe=is_recipe)
        leaks.append(replace(leak, outcome=outcome))
    return next((leak for leak in leaks if leak.has_step), leaks[0])


def leak_table(hits: pl.DataFrame, recipes: Collection[str] = ()) -> pl.DataFrame:
    """Return the `leaks` table, a row per model, from `find_leak`'s columns, `model` and `outcome`."""
    rows = []
    for (model,), model_hits in hits.group_by("model", maintain_order=True):
        leak = find_leak_in_any_outcome(model_hits, is_recipe=model in recipes)
        figures = asdict(leak) | {"days": list(map(asdict, leak.days))}
        rows.append({"model": model, "suspected": leak.suspected, "message": leak.describe(model), **figures})
    return pl.DataFrame(rows, _SCHEMA)


def _by_day(hits: pl.DataFrame) -> tuple[DayHits, ...]:
    return tuple(DayHits(*row) for row in hits.group_by("day").agg(pl.col(_SUMS).sum()).sort("day").rows())


def _steps(hits: pl.DataFrame, boundaries: list[int]) -> list[_Step]:
    """Compare the hits per expected hit across each boundary that has enough pairs.

    Hits per pair would not do: where items fade, later days' items are in no list, and any model hits fewer.
    """
    if not boundaries:
        return []
    user = hits["user_id"].rank("dense").to_numpy().astype(np.int64) - 1
    users = int(user.max()) + 1
    day = hits["day"].to_numpy()
    columns = [hits[name].to_numpy() for name in _SUMS]

    def per_user(start: int, stop: float) -> Floats:
        """Return a row each of pairs, hits and expected hits on these days, with a column per user."""
        rows = (day >= start) & (day < stop)
        return np.array(
            [np.bincount(user[rows], column[rows], users) for column in columns], dtype=np.float64
        )

    whole = per_user(0, np.inf)
    before = np.zeros_like(whole)
    steps = []
    for start, boundary in pairwise([0, *boundaries]):
        before += per_user(start, boundary)
        after = whole - before
        if min(before[0].sum(), after[0].sum()) >= _MIN_PAIRS:
            sides = (_with_least_expected(side, whole[0].sum()) for side in (before, after))
            steps.append(_step(boundary, *sides))
    return steps


def _with_least_expected(side: Floats, all_pairs: float) -> Floats:
    """Return a side's hits and expected hits. Where lists hardly overlap, it gets its share of one expected hit."""
    pairs, hits, expected = side
    least = pairs / all_pairs
    return np.array([hits, expected if expected.sum() > least.sum() else least])


def _step(boundary: int, before: Floats, after: Floats) -> _Step:
    """Test the step at a boundary. Each side has a row of hits and a row of expected hits, with a column per user."""
    early, early_errors = _hit_ratio(*before)
    late, late_errors = _hit_ratio(*after)
    error = max(float(np.sqrt(np.square(early_errors - late_errors).sum())), _LEAST_ERROR)
    lower = after if early > late else before
    lower_hits, lower_expected = lower.sum(axis=1)
    all_hits, all_expected = (before + after).sum(axis=1)
    chance = bdtr(lower_hits, int(all_hits), lower_expected / all_expected)
    z = (early - late) / error if len(early_errors) > 1 else 0.0
    return _Step(boundary, z, bool(chance < _MOST_CHANCE))


def _hit_ratio(hits: Floats, expected: Floats) -> tuple[float, Floats]:
    """Return the hits per expected hit, and each user's share of its error."""
    ratio = float(hits.sum() / expected.sum())
    return ratio, (hits - ratio * expected) / expected.sum()


def _ratio(days: tuple[DayHits, ...], boundary: int) -> float:
    """Return hits per expected hit before the boundary, over the same after it. It is 1 if a side is empty."""
    before = [day for day in days if day.day < boundary]
    after = [day for day in days if day.day >= boundary]
    return _hits_per_expected(before) / _hits_per_expected(after) if before and after else 1.0


def _hits_per_expected(days: list[DayHits]) -> float:
    # Half a hit more keeps a ratio of two of these finite where a side has none.
    return (sum(day.hits for day in days) + 0.5) / (sum(day.expected for day in days) + 0.5)
