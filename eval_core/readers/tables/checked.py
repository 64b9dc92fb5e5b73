"""Check a table's values, and name the first row at fault."""

import polars as pl

from eval_core.errors import InputError
from eval_core.readers.tables.kinds import IDS
from eval_core.readers.tables.table import Table

# Past this, sums of squared grades overflow.
MAX_GRADE = 1e100
MAX_RANK = 10_000_000
CHUNK_ROWS = 1_000_000


def refuse_any(table: Table, bad: pl.Series, cause: str, first_row: int = 0) -> None:
    """Raise for the first bad row. `bad` has an entry for each row of the table from `first_row` on."""
    if bad.any():
        raise InputError(f"{table.place(first_row + bad.arg_true()[0])}: {cause}")


def refuse_missing(table: Table, rows: pl.DataFrame, first_row: int = 0) -> None:
    """Raise for the first null or NaN."""
    for column in rows.iter_columns():
        what = f"the {column.name} id" if column.name in IDS else f"the {column.name}"
        if column.null_count():
            cause = f"{what} is missing (empty or null). Fill it in, or remove the row."
            refuse_any(table, column.is_null(), cause, first_row)
        if column.dtype.is_float():
            cause = f"{what} is NaN, which has no place in an order. Fix what produced it, or remove the row."
            refuse_any(table, column.is_nan(), cause, first_row)


def whole_table(table: Table, *roles: str) -> pl.DataFrame:
    """Return those of these columns that the table has, in memory. A missing value is refused."""
    frame = table.frame if table.frame is not None else table.rows.collect()
    rows = frame[[role for role in roles if role in frame.columns]]
    refuse_missing(table, rows)
    return rows


def relevance(table: Table, min_rating: float | None = None) -> pl.DataFrame:
    """Return the keys, `item` and `grade`. Absent, the grade is 1; below `min_rating`, it is 0."""
    # The warehouse's `relevance` has a request column that the task `user` leaves empty.
    has_requests = "request" in table.roles and (
        "user" not in table.roles or table.rows.select(pl.col("request").count()).collect().item()
    )
    rows = whole_table(table, "user", *["request"] * bool(has_requests), "seed", "item", "grade")
    if "grade" not in rows.columns:
        if min_rating is not None:
            raise InputError(
                f"{table.name} has no rating for the minimum rating to apply to. Name its column as the grade."
            )
        return rows.with_columns(grade=1.0)
    grade = rows["grade"].cast(pl.Float64)
    if min_rating is not None:
        grade = pl.select(pl.when(grade >= min_rating).then(grade).otherwise(0.0)).to_series()
    refuse_any(
        table,
        grade < 0,
        "the grade is negative. Set a minimum rating to make low ratings 0, or fix the row.",
    )
    refuse_any(table, grade > MAX_GRADE, f"the grade is infinite or above {MAX_GRADE:g}. Fix the row.")
    return rows.with_columns(grade=grade)
