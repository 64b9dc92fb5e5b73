"""Means with their intervals, from values per request. Batches are tallied apart, and then merged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats, Ints, Numbers, as_indices, runs
from eval_core.common.loops import loop
from eval_core.metrics.segments import ALL
from eval_core.metrics.values import Values
from eval_core.ranking.pairs import Sets
from eval_core.stats.intervals import MOMENTS, Moments

Average = Literal["user", "request"]
Columns = dict[str, Numbers]


@dataclass(frozen=True)
class UserGroups:
    """Groups of a batch's users, one after another. A user may be in several."""

    names: Sequence[str]
    members: Sets | None = None  # None where there is one group, of all users

    @classmethod
    def of(cls, labels: pl.DataFrame) -> Self:
        """Take a row per user, with a column for each way of segmenting them."""
        names = []
        members = []
        sizes = [np.zeros(1, dtype=np.int64)]
        for column in labels:
            codes = column.to_physical().to_numpy()
            order = np.argsort(codes, kind="stable")
            first, size = runs(codes[order])
            names += [f"{column.name}={label}" for label in column.gather(order[first])]
            members.append(order)
            sizes.append(size)
        return cls(names, Sets(np.cumsum(np.concatenate(sizes)), as_indices(np.concatenate(members))))

    def among(self, users: int) -> Sets:
        return self.members or Sets(np.array([0, users]), np.arange(users, dtype=np.uint32))


EVERYONE = UserGroups([ALL])


@dataclass(frozen=True)
class Clusters:
    """How a batch's requests add up by user. NaN leaves a request out."""

    first: Ints | None = None  # each user's first request; None where each has one
    average: Average = "user"
    # By row, for a metric that is a ratio of two sums: each request's share of the lower one.
    denominators: Mapping[int, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, user: Ints | None, average: Average) -> Self:
        """Take each request's user, or None where each user has one."""
        return cls(None if user is None else runs(user)[0], average)

    @property
    def without_denominators(self) -> "Clusters":
        """The same clusters, for tallying values other than the plan's metrics."""
        return Clusters(self.first, self.average)

    def tally(self, value: Floats, groups: UserGroups = EVERYONE) -> Columns:
        """Return the moments of each row of `value` in each group, and the number of `requests`."""
        if self.first is None and not self.denominators:
            moments = Moments.of_values(value, groups.among(value.shape[1]))
            return moments.columns() | {"requests": moments.users}
        sums, requests = self._by_user(value)
        weights = (requests if self.average == "request" else requests > 0).astype(float)
        divisors = np.maximum(requests, 1) if self.average == "user" else np.ones_like(requests)
        for row, denominator in self.denominators.items():
            if row < len(value):
                weights[row] = self._by_user(denominator[None] * ~np.isnan(value[row]))[0]
                divisors[row] = 1
        members = groups.among(sums.shape[1])
        moments = Moments.of(
            (sums / divisors).take(members.item, 1), weights.take(members.item, 1), members.counts
        )
        in_groups = np.add.reduceat(requests.take(members.item, 1), members.starts[:-1], axis=1)
        return moments.columns() | {"requests": in_groups.ravel()}

    def tally_with_extremes(self, values: Values, groups: UserGroups = EVERYONE) -> Columns:
        """Return the columns of `tally`, and the means if every tie went badly or well."""
        columns = self.tally(values.value, groups)
        if values.is_exact:
            return columns | {"worst": columns["mean"], "best": columns["mean"]}
        worst = self.tally(values.worst, groups)
        best = self.tally(values.best, groups)
        return columns | {"worst": worst["mean"], "best": best["mean"]}

    def weights(self, value: Floats) -> Floats:
        """Return how much each request's value counts towards the mean, before that is divided by their sum."""
        counted: Floats = (~np.isnan(value)).astype(float)
        if self.first is None or self.average == "request":
            return counted
        counted_of_user = np.maximum(self._by_user(value[None])[1][0], 1)
        requests_of_user = np.diff(self.first, append=len(value))
        return np.asarray(counted / np.repeat(counted_of_user, requests_of_user))

    def _by_user(self, values: Floats) -> tuple[Floats, Ints]:
        """Return each user's sum in each row, and how many of its values are not NaN."""
        requests = values.shape[1]
        return _sums_by_user(
            values, np.arange(requests + 1) if self.first is None else np.append(self.first, requests)
        )


@loop
def _sums_by_user(values: Floats, starts: Ints) -> tuple[Floats, Ints]:
    sums = np.zeros((len(values), len(starts) - 1))
    counts = np.zeros((len(values), len(starts) - 1), np.int64)
    for row in range(len(values)):
        for user in range(len(starts) - 1):
            total = 0.0
            count = 0
            for value in values[row, starts[user] : starts[user + 1]]:
                total += value if value == value else 0.0
                count += value == value
            sums[row, user] = total
            counts[row, user] = count
    return sums, counts


class _Block(NamedTuple):
    """Moments with a row for each metric and, within that, each segment."""

    columns: Columns
    metrics: tuple[str, ...]
    segments: tuple[str, ...]
    labels: dict[str, str]  # that all its rows share


class Tally:
    """Collects labelled rows of moments, to make one frame of them."""

    def __init__(self) -> None:
        self._blocks: list[_Block] = []

    def __bool__(self) -> bool:
        return bool(self._blocks)

    def add(
        self, columns: Columns, metrics: Sequence[str], segments: Sequence[str] = (ALL,), **labels: str
    ) -> None:
        """Add columns that have a row for each metric and, within that, each segment."""
        self._blocks.append(_Block(columns, tuple(metrics), tuple(segments), labels))

    def frame(self) -> pl.DataFrame:
        """Return the labels, `segment`, `metric` and the numbers of every row."""
        blocks = self._blocks
        sizes = [len(block.metrics) * len(block.segments) for block in blocks]
        labels = {
            name: [
                label
                for block, size in zip(blocks, sizes, strict=True)
                for label in [block.labels[name]] * size
            ]
            for name in blocks[0].labels
        }
        segments = [segment for block in blocks for segment in block.segments * len(block.metrics)]
        metrics = [metric for block in blocks for metric in block.metrics for _ in block.segments]
        numbers = {}
        for name in blocks[0].columns:
            dtype = np.int64 if name in ("users", "requests") else np.float64
            numbers[name] = np.concatenate([block.columns[name] for block in blocks], dtype=dtype)
        texts = {**labels, "segment": segments, "metric": metrics}
        columns = [pl.Series(name, column, pl.String) for name, column in texts.items()]
        return pl.DataFrame([*columns, *map(pl.Series, numbers, numbers.values())])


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
