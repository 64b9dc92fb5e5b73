"""The nested dictionaries that tools from search evaluation take."""

import polars as pl


def nested(rows: pl.DataFrame, value: str | pl.Expr) -> dict[str, dict[str, float]]:
    """Each user's value for each item, with ids as text."""
    grouped = rows.group_by("user_id").agg(pl.col("item_id").cast(pl.String), value=value)
    return {
        str(user): dict(zip(items, values, strict=True))
        for part in grouped.iter_slices(1000)
        for user, items, values in part.iter_rows()
    }
