"""What an id is, whichever type it was saved as. Every input's ids go through these rules.

Text keeps its spelling. In a column of nothing but whole numbers, `42.0` is 42 and `NA` is no id.
A number that may have lost digits is no id at all.
"""

import polars as pl

WHOLE_NUMBER = r"^-?\d+(\.0+)?$"
ZERO_FRACTION = r"\.0+$"
ROUNDED = r"^-?\d([.,]\d+[eE]\+?|[eE]\+)\d+$"  # 4.00638E+12, as a spreadsheet shows a barcode
MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N")
# From here on a float no longer holds every whole number.
EXACT_FLOAT32, EXACT_FLOAT64 = 2**24, 2**53
INEXACT_ID = "a number that is fractional, rounded as by a spreadsheet, or too large for a float"
# polars raises on bytes that are not UTF-8, even in a lenient cast.
_ASCII_AS_HEX = r"^([2-7].)*$"
_UTF8_AS_HEX = (
    r"^([2-7].|(c[2-9a-f]|d.|(e0[ab].|ed[89].|(e[1-9a-cef]|f0[9ab].|f[1-3][89ab].)[89ab].))[89ab].)*$"
)


def can_be_ids(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype in (pl.String, pl.Categorical, pl.Enum, pl.Binary, pl.Null)


def is_inexact(cell: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Return whether each cell is a number that may have lost digits."""
    if dtype.is_float():
        cell = cell.fill_nan(None)
        limit = EXACT_FLOAT64 if dtype == pl.Float64 else EXACT_FLOAT32
        return (cell != cell.floor()) | (cell.abs() >= limit)
    if dtype.is_numeric():
        return cell != cell.floor()
    return _text(cell, dtype).str.contains(ROUNDED)


def id_column(rows: pl.LazyFrame, column: str) -> pl.Expr:
    """Return a column of exact ids as integers where that keeps their spelling, and else as text."""
    cell, dtype = pl.col(column), rows.collect_schema()[column]
    if dtype.is_integer():
        return cell
    if dtype.is_float():
        return cell.cast(pl.Int64, strict=False)
    text = without_blanks(_text(cell, dtype))
    if _are_integers(rows, text):
        return text.cast(pl.Int64)
    missing, whole = text.is_in(MISSING), text.str.contains(WHOLE_NUMBER)
    if not (_always(rows, whole | missing) and not _always(rows, ~whole)):
        return text
    text = pl.when(~missing).then(text.str.replace(ZERO_FRACTION, ""))
    return text.cast(pl.Int64) if _are_integers(rows, text) else text


def clean_ids(ids: pl.Series) -> pl.Series:
    """Return the ids as integers or text, with null for those that are missing or inexact.

    The distinct values of a column give the same ids as the whole column.

    >>> clean_ids(pl.Series(["42.0", "NA", "4.00638E+12"])).to_list()
    [42, None, None]
    """
    cell = pl.col("id")
    rows = ids.to_frame("id").select(pl.when(~is_inexact(cell, ids.dtype)).then(cell)).lazy()
    return rows.select(id_column(rows, "id").alias(ids.name)).collect().to_series()


def without_blanks(text: pl.Expr) -> pl.Expr:
    return pl.when(text.str.len_bytes() > 0).then(text)


def _text(cell: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype != pl.Binary:
        return cell.cast(pl.String)
    # polars reads a UUID as its sixteen bytes, and some writers save text as bytes.
    digits = cell.bin.encode("hex")
    is_text = digits.str.contains(_ASCII_AS_HEX) | (
        (cell.bin.size() != 16) & digits.str.contains(_UTF8_AS_HEX)
    )
    uuid = digits.str.replace(r"^(.{8})(.{4})(.{4})(.{4})(.{12})$", "${1}-${2}-${3}-${4}-${5}")
    return pl.coalesce(pl.when(is_text).then(cell).cast(pl.String), uuid)


def _are_integers(rows: pl.LazyFrame, text: pl.Expr) -> bool:
    return _always(rows, text.cast(pl.Int64, strict=False).cast(pl.String).eq_missing(text))


def _always(rows: pl.LazyFrame, condition: pl.Expr) -> bool:
    """The first rows usually say no, and then the rest need not be read."""
    return all(
        part.select(condition.all()).collect(engine="streaming").item() for part in (rows.head(100), rows)
    )
