"""Why a mean moved: the mix of users changed, or the segments themselves did."""

from collections.abc import Sequence

import polars as pl

from eval_core.metrics.segments import ALL, OTHER


def is_remainder(segment: str) -> bool:
    """Return whether a segment is the `(other)` of its dimension."""
    return segment.endswith(f"={OTHER}")


def with_remainders(rows: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """Return segments that hold every user, although segments of very few users are not published.

    `rows` has `dimension`, `segment`, `users` and `value`, and the segment "all" for each group of the columns
    `by`. In each dimension, the segment `(other)` becomes whatever the named segments leave of "all".

    >>> rows = [("all", "all", 10, 0.5), ("plan", "plan=free", 8, 0.375)]
    >>> rows = pl.DataFrame(rows, ["dimension", "segment", "users", "value"], orient="row")
    >>> with_remainders(rows.with_columns(model=pl.lit("als")), ["model"]).row(1)
    ('als', 'plan', 'plan=(other)', 2, 1.0)
    """
    remainder = pl.col("dimension") + f"={OTHER}"
    is_named = pl.col("segment") != remainder
    value_sum = pl.col("users") * pl.col("value")
    segments = rows.filter(pl.col("segment") != ALL).select(*by, "dimension", "segment", "users", "value")
    totals = rows.filter(segment=ALL).select(*by, "users", "value")
    named_sums = segments.group_by(*by, "dimension").agg(
        named_users=pl.col("users").filter(is_named).sum(), named_sum=value_sum.filter(is_named).sum()
    )
    users_left = pl.col("users") - pl.col("named_users")
    value_left = (value_sum - pl.col("named_sum")) / users_left
    remainders = (
        named_sums.join(totals, by, nulls_equal=True)
        .filter(users_left > 0)
        .select(*by, "dimension", segment=remainder, users=users_left, value=value_left)
    )
    return pl.concat([segments.filter(is_named), remainders], how="vertical_relaxed")


def split_change(before: pl.DataFrame, after: pl.DataFrame, by: Sequence[str] = ()) -> pl.DataFrame:
    """Split the change in the overall mean into `mix` and `within`, a row per segment.

    Both frames have `segment`, `users` and `value`, for segments that hold each user exactly once. The two
    columns together sum to the change, and swapping the dates only flips their signs:

        within = mean share · change in value
        mix    = change in share · (mean value − the overall mean of both dates)

    So a segment's `mix` is negative if it grew while below average. A segment with users on one date only
    has no change in value, and counts wholly as mix. Each group of the columns `by` is split separately.

    >>> before = pl.DataFrame({"segment": ["cold", "warm"], "users": [20, 80], "value": [0.1, 0.5]})
    >>> after = pl.DataFrame({"segment": ["cold", "warm"], "users": [60, 40], "value": [0.15, 0.55]})
    >>> split_change(before, after).select(pl.col("mix", "within").sum().round(6)).row(0)
    (-0.16, 0.05)
    """
    share_before = pl.col("share_before")
    share_after = pl.col("share_after")
    old = pl.coalesce("value_before", "value_after")
    new = pl.coalesce("value_after", "value_before")
    overall = (share_before * old + share_after * new).sum().over(by or pl.lit(0)) / 2
    return (
        _shares(before, "before", by)
        .join(
            _shares(after, "after", by),
            [*by, "segment"],
            "full",
            coalesce=True,
            validate="1:1",
            nulls_equal=True,
        )
        .with_columns(share_before.fill_null(0), share_after.fill_null(0))
        .with_columns(
            mix=(share_after - share_before) * ((old + new) / 2 - overall),
            within=(share_before + share_after) / 2 * (new - old),
        )
        .sort(*by, "segment")
    )


def _shares(segments: pl.DataFrame, when: str, by: Sequence[str]) -> pl.DataFrame:
    """Return each segment's share of the users and its value. `when` is "before" or "after"."""
    users = pl.col("users")
    filled = segments.filter(users > 0)
    if filled.is_empty() and not by:
        raise ValueError(f"There are no users {when} the change.")
    share = users / users.sum().over(by or pl.lit(0))
    return filled.select(*by, "segment", share.alias(f"share_{when}"), pl.col("value").alias(f"value_{when}"))
