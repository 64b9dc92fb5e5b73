"""Values per request → means with their intervals. Batches are tallied apart, and then merged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats, Ints, Numbers, runs
from eval_core.metrics.segments import ALL
from eval_core.metrics.values import Values
from eval_core.stats.intervals import MOMENTS, Moments

Average = Literal["user", "request"]
Columns = dict[str, Numbers]


@dataclass(frozen=True)
class UserGroups:
    """Groups of a batch's users, one after another. A user may be in several."""

    names: Sequence[str]
    members: Ints | slice
    sizes: Ints | None

    @classmethod
    def of(cls, labels: pl.DataFrame) -> Self:
        """Take a row per user, with a column for each way of segmenting them."""
        names, members, sizes = [], [], []
        for column in labels:
            codes = column.to_physical().to_numpy()
            order = np.argsort(codes, kind="stable")
            first, size = runs(codes[order])
            names += [f"{column.name}={label}" for label in column.gather(order[first])]
            members.append(order)
            sizes.append(size)
        return cls(names, np.concatenate(members), np.concatenate(sizes))


EVERYONE = UserGroups([ALL], slice(None), None)


@dataclass(frozen=True)
class Clusters:
    """How a batch's requests add up by user. NaN leaves a request out."""

    first: Ints | None = None  # each user's first request; None where each has one
    average: Average = "user"
    # By row, for a metric that is a ratio of two sums: each request's share of the lower one.
    denominators: Mapping[int, Floats] = field(default_factory=dict)

    @property
    def plain(self) -> "Clusters":
        """The same users, for other rows than those that the denominators belong to."""
        return Clusters(self.first, self.average)

    def tally(self, value: Floats, groups: UserGroups = EVERYONE) -> Columns:
        """Return the moments of each row of `value` in each group, and the number of `requests`."""
        missing = np.isnan(value)
        if self.first is None and not self.denominators and not missing.any():
            moments = Moments.of(value[:, groups.members], None, groups.sizes)
            return moments.columns() | {"requests": moments.users}
        sums, requests = (
            self._by_user(np.where(missing, 0, value)),
            self._by_user((~missing).astype(np.int32)),
        )
        weights = (requests if self.average == "request" else requests > 0).astype(float)
        divisors = np.maximum(requests, 1) if self.average == "user" else np.ones_like(requests)
        for row, denominator in self.denominators.items():
            if row < len(value):
                weights[row], divisors[row] = self._by_user(denominator * ~missing[row]), 1
        moments = Moments.of((sums / divisors)[:, groups.members], weights[:, groups.members], groups.sizes)
        starts = [0] if groups.sizes is None else np.cumsum(groups.sizes) - groups.sizes
        return moments.columns() | {
            "requests": np.add.reduceat(requests[:, groups.members], starts, axis=1).ravel()
        }

    def tally_with_extremes(self, values: Values, groups: UserGroups = EVERYONE) -> Columns:
        columns = self.tally(values.value, groups)
        sides = {"worst": values.worst, "best": values.best}
        return columns | {
            name: (columns if values.is_exact else self.tally(own, groups))["mean"]
            for name, own in sides.items()
        }

    def weights(self, value: Floats) -> Floats:
        """Return how much each request's value counts towards the mean, before that is divided by their sum."""
        counted: Floats = (~np.isnan(value)).astype(float)
        if self.first is None or self.average == "request":
            return counted
        return np.asarray(
            counted / np.repeat(np.maximum(self._by_user(counted), 1), np.diff(self.first, append=len(value)))
        )

    def _by_user(self, values: Numbers) -> Numbers:
        return values if self.first is None else np.add.reduceat(values, self.first, axis=-1)


class Tally:
    """Collects labelled rows of moments, to make one frame of them."""

    def __init__(self) -> None:
        self._labels: list[dict[str, str]] = []
        self._rows: list[tuple[tuple[str, ...], tuple[str, ...]]] = []
        self._columns: list[Columns] = []

    def __bool__(self) -> bool:
        return bool(self._columns)

    def add(
        self, columns: Columns, metrics: Sequence[str], segments: Sequence[str] = (ALL,), **labels: str
    ) -> None:
        """`columns` has a row for each metric and, within that, each segment."""
        self._labels.append(labels)
        self._rows.append((tuple(metrics), tuple(segments)))
        self._columns.append(columns)

    def frame(self) -> pl.DataFrame:
        types = {name: np.int64 if name in ("users", "requests") else float for name in self._columns[0]}
        numbers = {
            name: np.concatenate([own[name] for own in self._columns], dtype=dtype)
            for name, dtype in types.items()
        }
        added = np.repeat(
            np.arange(len(self._rows)), [len(metrics) * len(own) for metrics, own in self._rows]
        )
        labels = {
            name: pl.Series([own[name] for own in self._labels]).gather(added) for name in self._labels[0]
        }
        segment = [own for metrics, segments in self._rows for own in segments * len(metrics)]
        metric = [own for metrics, segments in self._rows for own in metrics for _ in segments]
        return pl.DataFrame({**labels, "segment": segment, "metric": metric, **numbers})


def summarise(tally: pl.DataFrame) -> pl.DataFrame:
    """Return the labels, `value`, `ci_low`, `ci_high`, any other means, `users` and `requests`."""
    if tally["weight"].min() == 0:
        tally = tally.filter(pl.col("weight") > 0)
    low, high = Moments.from_frame(tally).interval()
    labels = [name for name, dtype in tally.schema.items() if dtype == pl.String]
    others = [name for name in tally.columns if name not in (*labels, *MOMENTS, "requests")]
    interval = [pl.Series("ci_low", low, nan_to_null=True), pl.Series("ci_high", high, nan_to_null=True)]
    return pl.DataFrame(
        [*tally[labels], tally["mean"].alias("value"), *interval, *tally[[*others, "users", "requests"]]]
    )
