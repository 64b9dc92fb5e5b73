"""Per-user values → a mean with its interval. Batches are tallied apart and then merged."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from eval_core.metrics.grader import Values
from eval_core.metrics.names import Metric
from eval_core.metrics.segments import UserSegments
from eval_core.stats.intervals import Moments, group_means, merge

_MEASURES = ("users", "mean", "squares", "worst", "best")


def tally(values: Values, metrics: Sequence[Metric | str], **labels: str) -> pl.DataFrame:
    """A row per metric, under these labels."""
    names = {label: [text] * len(metrics) for label, text in labels.items()} | {
        "metric": list(map(str, metrics))
    }
    extremes = {"worst": values.worst.mean(axis=1), "best": values.best.mean(axis=1)}
    return pl.DataFrame(names | Moments.of(values.value).columns() | extremes)


def tally_segments(
    values: Values, metrics: Sequence[Metric], segments: UserSegments, **labels: str
) -> pl.DataFrame:
    """A row per metric and segment of users."""
    own, sizes = values.of_requests(segments.members), segments.sizes
    names = {
        "segment": segments.names * len(metrics),
        "metric": np.repeat(list(map(str, metrics)), len(sizes)),
    }
    extremes = {"worst": group_means(own.worst, sizes).ravel(), "best": group_means(own.best, sizes).ravel()}
    return pl.DataFrame(labels | names | Moments.of_groups(own.value, sizes).columns() | extremes)


def summarise(tallies: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """The labels, `metric`, `value`, `ci_low`, `ci_high`, `worst`, `best` and `users`."""
    parts = list(tallies)
    keys = [name for name in parts[0].columns if name not in _MEASURES]
    merged = merge(parts, keys)
    low, high = Moments.from_frame(merged).interval()
    interval = [pl.Series("ci_low", low, nan_to_null=True), pl.Series("ci_high", high, nan_to_null=True)]
    return merged.hstack(interval).rename({"mean": "value"})[
        [*keys, "value", "ci_low", "ci_high", "worst", "best", "users"]
    ]


def per_user_rows(
    user_ids: pl.Series, values: Values, metrics: Sequence[Metric], **labels: str
) -> pl.DataFrame:
    """`user_id`, the labels, and a column per metric."""
    rows = pl.DataFrame({"user_id": user_ids} | dict(zip(map(str, metrics), values.value, strict=True)))
    return rows.select(
        "user_id", *(pl.lit(text).alias(name) for name, text in labels.items()), pl.exclude("user_id")
    )
