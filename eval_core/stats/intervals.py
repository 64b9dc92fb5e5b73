"""Means and their t intervals, clustered by user, in a form that merges across batches."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import polars as pl
from scipy.special import stdtr, stdtrit

from eval_core.common.arrays import Floats, Ints, Numbers
from eval_core.common.loops import adding_loop
from eval_core.ranking.pairs import Sets

CONFIDENCE = 0.95
ROUNDING = 1e-12  # two runs of one model can differ by this much, through the order of their sums


def t_quantile(chance: float, users: Numbers | float) -> Floats:
    """Return the t value with this chance below it, for a mean over so many users. NaN for a single user."""
    return np.asarray(stdtrit(np.subtract(users, 1.0), chance))


@dataclass(frozen=True)
class Moments:
    """What an interval needs to know about several samples: each array has an entry per sample.

    Each user brings a sum S and a weight n, such as their number of requests. The mean m is ΣS / Σn.

    >>> low, high = Moments.of(np.array([1.0, 2.0, 3.0])).interval()
    >>> low.round(4).tolist(), high.round(4).tolist()
    ([-0.4841], [4.4841])
    """

    users: Ints
    mean: Floats
    squares: Floats  # Σ (S − m·n)²
    weight: Numbers  # Σ n
    weight_squares: Numbers  # Σ n²
    products: Floats  # Σ n·(S − m·n)
    remainder: Floats  # Σ S of a sample that has no weight, and so no mean

    @classmethod
    def of(cls, sums: Floats, weights: Numbers | None = None, sizes: Ints | None = None) -> Self:
        """Take a sample per row of `sums`, which has a column per user. Without `weights`, each weighs 1.

        With `sizes`, each group of so many neighbouring columns is a sample of its own, row by row.
        """
        rows = np.atleast_2d(sums)
        sizes = np.array([rows.shape[1]]) if sizes is None else sizes

        def total(terms: Numbers) -> Numbers:
            starts = np.cumsum(sizes) - sizes
            return np.add.reduceat(terms, starts, axis=1, dtype=int if terms.dtype == bool else float)

        def for_each_user(mean: Floats) -> Floats:
            return mean if len(sizes) == 1 else np.repeat(mean, sizes, axis=1)

        weights = np.broadcast_to(1.0 if weights is None else weights, rows.shape)
        weight = total(weights)
        whole_sum = total(rows)
        mean = np.divide(whole_sum, weight, out=np.zeros(weight.shape), where=weight > 0)
        distance = rows - for_each_user(mean) * weights
        by_row: dict[str, Numbers] = {
            "users": total((weights > 0) | (rows != 0)),
            "mean": mean,
            "squares": total(distance**2),
            "weight": weight,
            "weight_squares": total(weights**2),
            "products": total(weights * distance),
            "remainder": np.where(weight == 0, whole_sum, 0.0),
        }
        return cls(**{name: numbers.ravel() for name, numbers in by_row.items()})

    @classmethod
    def of_values(cls, values: Floats, groups: Sets) -> Self:
        """Take a sample per row of `values` and group of its columns. Each user weighs 1, and NaN leaves one out."""
        users, mean, squares = _unweighted(values, groups)
        zeros = np.zeros(len(users))
        return cls(users, mean, squares, weight=users, weight_squares=users, products=zeros, remainder=zeros)

    @classmethod
    def from_frame(cls, frame: pl.DataFrame) -> Self:
        return cls(*(frame[name].to_numpy() for name in MOMENTS))

    def columns(self) -> dict[str, Numbers]:
        return {name: getattr(self, name) for name in MOMENTS}

    def __neg__(self) -> "Moments":
        return replace(self, mean=-self.mean, products=-self.products, remainder=-self.remainder)

    @property
    def standard_error(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(np.sqrt(self.squares * self.users / (self.users - 1)) / self.weight)

    def interval(self) -> tuple[Floats, Floats]:
        """The two-sided 95% t interval of each mean."""
        reach = t_quantile((1 + CONFIDENCE) / 2, self.users) * self.standard_error
        return self.mean - reach, self.mean + reach

    def chance_of_no_gain(self) -> Floats:
        """The one-sided p-value of each mean being above zero. It is 1 where nothing can be said."""
        with np.errstate(divide="ignore", invalid="ignore"):
            chance: Floats = stdtr(self.users - 1.0, -self.mean / self.standard_error)
        return np.nan_to_num(chance, nan=1.0)


MOMENTS = tuple(field.name for field in fields(Moments))


@adding_loop
def _unweighted(values: Floats, groups: Sets) -> tuple[Ints, Floats, Floats]:
    samples = len(values) * (len(groups.starts) - 1)
    users = np.zeros(samples, np.int64)
    means = np.zeros(samples)
    squares = np.zeros(samples)
    gathered = np.empty(values.shape[1])
    sample = 0
    for number in range(len(values)):
        row = values[number]
        for group in range(len(groups.starts) - 1):
            members = groups.item[groups.starts[group] : groups.starts[group + 1]]
            if len(members) == len(row):
                users[sample], means[sample], squares[sample] = _mean_and_squares(row)
            else:
                for member in range(len(members)):
                    gathered[member] = row[members[member]]
                users[sample], means[sample], squares[sample] = _mean_and_squares(gathered[: len(members)])
            sample += 1
    return users, means, squares


def _mean_and_squares(values: Floats) -> tuple[int, float, float]:
    """Return how many values are not NaN, their mean, and the sum of their squared distances from it."""
    count = 0
    total = 0.0
    for row in range(len(values)):
        is_number = values[row] == values[row]
        count += is_number
        total += values[row] if is_number else 0.0
    mean = total / max(count, 1)
    squares = 0.0
    for row in range(len(values)):
        squares += (values[row] - mean) ** 2 if values[row] == values[row] else 0.0
    return count, mean, squares


def merge(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Merge rows of `Moments` that have the same text labels. `requests` adds up, and other numbers are means."""
    if len(parts) == 1:
        return parts[0]
    rows = pl.concat(parts, rechunk=False)
    labels = [name for name, dtype in rows.schema.items() if dtype == pl.String]
    merged, group = _groups([part[labels] for part in parts])
    numbers = {column.name: column.to_numpy() for column in rows.drop(labels)}

    def total(terms: Numbers) -> Floats:
        return np.bincount(group, terms, len(merged)).astype(float, copy=False)

    weight = numbers["weight"]
    weight_squares = numbers["weight_squares"]
    products = numbers["products"]
    sums = {
        name: total(numbers[name]) for name in ("users", "requests", "weight", "weight_squares", "remainder")
    }
    has_weight = sums["weight"] > 0
    weighted_rows = np.flatnonzero(weight > 0)

    def overall(mean: Floats) -> Floats:
        # Measured from one batch, so that equal means merge to exactly that mean.
        origin = np.zeros(len(merged))
        origin[group[weighted_rows]] = mean[weighted_rows]
        gap = total((mean - origin[group]) * weight) + sums["remainder"]
        return origin + np.divide(gap, sums["weight"], out=np.zeros(len(merged)), where=has_weight)

    means = {
        name: overall(mean) for name, mean in numbers.items() if name not in (*sums, "squares", "products")
    }
    shift = numbers["mean"] - means["mean"][group]
    sums |= {
        "squares": total(numbers["squares"] + 2 * shift * products + shift**2 * weight_squares),
        "products": total(products + shift * weight_squares),
        "remainder": np.where(has_weight, 0.0, sums["remainder"]),
    }
    return merged.with_columns(**sums, **means)[rows.columns].cast(rows.schema)


def _groups(labels: Sequence[pl.DataFrame]) -> tuple[pl.DataFrame, Ints]:
    """Return the distinct rows, and each row's index among them."""
    if all(part.equals(labels[0]) for part in labels[1:]):
        return labels[0], np.tile(np.arange(len(labels[0])), len(labels))
    rows = pl.concat(labels)
    distinct = rows.unique(maintain_order=True)
    indexed = rows.join(distinct.with_row_index(), rows.columns, "left", maintain_order="left")
    return distinct, indexed["index"].to_numpy()
