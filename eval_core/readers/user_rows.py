"""A table of users' attributes, with one row for each user."""

import polars as pl

from eval_core.readers.tables.checked import refuse_any, refuse_missing
from eval_core.readers.tables.table import Table


def one_row_per_user(table: Table, rows: pl.DataFrame) -> pl.DataFrame:
    """Return the table's `user` and some attributes, without repeats. Raise if a user's rows disagree."""
    refuse_missing(table, rows[["user"]])
    if rows["user"].n_unique() == len(rows):
        return rows
    disagrees = rows.select(pl.struct(pl.all()).is_first_distinct() & ~pl.col("user").is_first_distinct())
    refuse_any(
        table,
        disagrees.to_series(),
        "this user has different attributes on an earlier row. Keep one row for each user.",
    )
    return rows.unique("user")
