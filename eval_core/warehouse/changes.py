"""The `changes` table: why each model's main metric moved since its previous date."""

import polars as pl

from eval_core.stats.mix import split_change, with_remainders

_SERIES = ["date", "previous_date", "model", "metric", "dimension"]


def changes(published: pl.DataFrame) -> pl.DataFrame:
    """Return the table, given the `users` and `value` of "all" and of each published segment."""
    segments = with_remainders(published, _SERIES[:-1])
    steps = segments.select(_SERIES).drop_nulls().unique()
    earlier = segments.drop("previous_date").rename({"date": "previous_date"})
    before = steps.join(earlier, _SERIES[1:])
    after = segments.join(before, _SERIES, "semi")
    return (
        split_change(before, after, by=_SERIES)
        .group_by(_SERIES)
        .agg(pl.col("mix", "within").sum())
        .with_columns(change=pl.col("mix") + pl.col("within"))
        .sort(_SERIES)
    )
