"""Check a table's values, and name the first row at fault."""

import polars as pl

from eval_core.errors import InputError
from eval_core.readers.column_names import sql_name
from eval_core.readers.tables.layouts import IDS
from eval_core.readers.tables.table import Table

# Past this, sums of squared grades overflow.
MAX_GRADE = 1e100
MAX_RANK = 10_000_000
CHUNK_ROWS = 2_000_000


def refuse_any(table: Table, bad: pl.Series, cause: str, first_row: int = 0) -> None:
    """Raise for the first bad row. `bad` has an entry for each row of the table from `first_row` on."""
    if bad.any():
        raise InputError(f"{table.place(first_row + bad.arg_true()[0])}: {cause}")


def refuse_missing(table: Table, rows: pl.DataFrame, first_row: int = 0) -> None:
    """Raise for the first null or NaN."""
    for column in rows.iter_columns():
        if column.null_count():
            cause = f"the {column.name} is missing (empty or null). Fill it in, or remove the row."
            refuse_any(table, column.is_null(), cause, first_row)
        if column.dtype.is_float():
            cause = f"the {column.name} is NaN. Give it a number, or remove the row."
            refuse_any(table, column.is_nan(), cause, first_row)


def whole_table(table: Table, *roles: str) -> pl.DataFrame:
    """Return those of these columns that the table has, in memory. A missing value is refused."""
    frame = table.collect()
    rows = frame[[role for role in roles if role in frame.columns]]
    refuse_missing(table, rows)
    return rows


def relevance(
    table: Table, min_rating: float | None = None, *, if_negative: str | None = None
) -> pl.DataFrame:
    """Return the keys, `item` and `grade`. Absent, the grade is 1; below `min_rating`, it is 0.

    `if_negative` is the remedy for a negative grade, where a minimum rating is none.
    """
    rows = whole_table(table, *IDS, "grade")
    if "grade" not in rows.columns:
        if min_rating is not None:
            raise InputError(
                f"{table.name} has no rating column, so the minimum rating cannot be applied. Name the rating "
                "column as the grade."
            )
        return rows.with_columns(grade=1.0)
    grade = rows["grade"].cast(pl.Float64)
    if min_rating is not None:
        grade = pl.select(pl.when(grade >= min_rating).then(grade).otherwise(0.0)).to_series()
    if (grade < 0).any():
        remedy = if_negative or (
            "If that marks padding, leave such rows out with "
            f'where = "{sql_name(table.names["grade"])} >= 0". '
            "If it means not relevant, set a minimum rating to make it 0."
        )
        refuse_any(table, grade < 0, f"the grade is negative. {remedy}")
    refuse_any(table, grade > MAX_GRADE, f"the grade is infinite or above {MAX_GRADE:g}. Fix the row.")
    return rows.with_columns(grade=grade)
