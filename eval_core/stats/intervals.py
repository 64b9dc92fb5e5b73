"""Means over users and their t intervals, in a form that merges across batches."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

from eval_core.common.arrays import Floats, Ints, Numbers

CONFIDENCE = 0.95


def t_quantile(chance: float, users: Numbers | float) -> Floats:
    """The t value with this chance below it, for a mean over so many users. NaN for a single user."""
    return np.asarray(stdtrit(np.subtract(users, 1.0), chance))


def group_means(values: Floats, sizes: Ints) -> Floats:
    """Each row's mean over each group of `sizes` neighbouring columns."""
    return np.add.reduceat(values, np.cumsum(sizes) - sizes, axis=1) / sizes


@dataclass(frozen=True)
class Moments:
    """What an interval needs to know about several samples: each array has an entry per sample.

    >>> low, high = Moments.of(np.array([1.0, 2.0, 3.0])).interval()
    >>> low.round(4).tolist(), high.round(4).tolist()
    ([-0.4841], [4.4841])
    """

    users: Ints
    mean: Floats
    squares: Floats  # the sum of squared distances from the mean

    @classmethod
    def of(cls, values: Floats) -> Self:
        """A sample per row of `values`, or one sample if it has a single dimension."""
        rows = np.atleast_2d(values)
        mean = rows.mean(axis=1)
        distance = rows - mean[:, None]
        return cls(np.full(len(rows), rows.shape[1]), mean, np.einsum("ij,ij->i", distance, distance))

    @classmethod
    def of_groups(cls, values: Floats, sizes: Ints) -> Self:
        """A sample per row and per group of `sizes` neighbouring columns, row by row."""
        mean = group_means(values, sizes)
        squares = np.add.reduceat(
            (values - np.repeat(mean, sizes, axis=1)) ** 2, np.cumsum(sizes) - sizes, axis=1
        )
        return cls(np.tile(sizes, len(values)), mean.ravel(), squares.ravel())

    @classmethod
    def from_frame(cls, frame: pl.DataFrame) -> Self:
        return cls(*(frame[name].to_numpy() for name in ("users", "mean", "squares")))

    def columns(self) -> dict[str, Numbers]:
        return {"users": self.users, "mean": self.mean, "squares": self.squares}

    @property
    def standard_error(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.sqrt(self.squares / (self.users - 1) / self.users))

    def interval(self) -> tuple[Floats, Floats]:
        """The two-sided 95% t interval of each mean."""
        reach = t_quantile((1 + CONFIDENCE) / 2, self.users) * self.standard_error
        return self.mean - reach, self.mean + reach

    def chance_of_no_gain(self) -> Floats:
        """The one-sided p-value of each mean being above zero. It is 1 where nothing can be said."""
        with np.errstate(divide="ignore", invalid="ignore"):
            chance: Floats = stdtr(self.users - 1.0, -self.mean / self.standard_error)
        return np.nan_to_num(chance, nan=1.0)


def merge(parts: Iterable[pl.DataFrame], keys: Sequence[str]) -> pl.DataFrame:
    """Merge batches' rows of `users`, `mean` and `squares`. Any other column is a mean as well."""
    frames = list(parts)
    if len(frames) == 1:
        return frames[0]
    users = pl.col("users")

    def overall(mean: pl.Expr) -> pl.Expr:
        # Measured from the first batch, so that equal means merge to exactly that mean.
        return mean.first() + ((mean - mean.first()) * users).sum() / users.sum()

    between = (users * (pl.col("mean") - overall(pl.col("mean"))) ** 2).sum()
    means = [name for name in frames[0].columns if name not in (*keys, "users", "squares")]
    return (
        pl.concat(frames)
        .group_by(keys, maintain_order=True)
        .agg(users.sum(), pl.col("squares").sum() + between, *(overall(pl.col(name)) for name in means))
    )
