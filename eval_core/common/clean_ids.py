"""The rule for what an id is, whichever type it was saved as. The ids of every input go through it.

- Text keeps its spelling, except that in a column of nothing but whole numbers `42.0` is 42.
- A marker of a missing value, such as `NULL`, is no id. The setting `missing_ids` replaces the usual markers.
- A number that may have lost digits is no id either, and readers refuse it.

The rule looks only at which values a column holds, so its distinct values give the same ids as all its rows.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from eval_core.common.tensors import without_tensors

WHOLE_NUMBER = r"^(-?\d+)(?:\.0+)?$"
_ZERO_FRACTION = r"\.0+$"
ROUNDED = r"^-?\d([.,]\d+[eE]\+?|[eE]\+)\d+$"  # 4.00638E+12, as a spreadsheet shows a barcode
# How programs write a missing value of any type.
MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N")
_SPREADSHEET_ERRORS = ("#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")
USUAL_MARKERS = (*MISSING, *_SPREADSHEET_ERRORS, "(not set)", "undefined", "-1")
_INTEGER = r"^(0|-?[1-9]\d*)$"
_NEGATIVE = r"^-\d+(\.0+)?$"
_WORD = r"^\D+$"
# These are real ids in a column that has others of their kind: NA is Namibia among the codes of countries.
_KIND_OF_DOUBTFUL_MARKER = {"NA": _WORD, "None": _WORD, "nan": _WORD, "-1": _NEGATIVE}
# From here on a float no longer holds every whole number.
EXACT_FLOAT32 = 2**24
EXACT_FLOAT64 = 2**53
INEXACT_ID = "a number that is fractional, rounded as by a spreadsheet, or too large for a float"
# polars raises on bytes that are not UTF-8, even in a lenient cast.
_ASCII_AS_HEX = r"^([2-7].)*$"
_UTF8_AS_HEX = (
    r"^([2-7].|(c[2-9a-f]|d.|(e0[ab].|ed[89].|(e[1-9a-cef]|f0[9ab].|f[1-3][89ab].)[89ab].))[89ab].)*$"
)

MissingIds = Collection[str | int] | None  # the setting; None stands for the usual markers


@dataclass(frozen=True)
class IdColumn:
    """A column, read as ids."""

    ids: pl.Expr  # integers where that keeps their spelling, and else text; null where there is no id
    markers: dict[str, int]  # the rows that hold each marker; empty cells are not among them


def read_ids(rows: pl.LazyFrame, column: str, missing_ids: MissingIds = None) -> IdColumn:
    """Apply the rule to a column whose type `can_be_ids`, and in which no cell `is_inexact`.

    >>> read_ids(pl.LazyFrame({"item": ["a1", "None", "-1", "-1"]}), "item").markers
    {'-1': 2, 'None': 1}
    """
    cell = pl.col(column)
    dtype = rows.collect_schema()[column]
    if dtype.is_float():
        return _read_integers(rows, cell.cast(pl.Int64, strict=False), missing_ids)
    if dtype.is_integer() and dtype != pl.Int128:
        return _read_integers(rows, cell, missing_ids)
    return _read_text(rows, _without_blanks(_text(cell, dtype)), missing_ids)


def clean_ids(ids: pl.Series, missing_ids: MissingIds = None) -> pl.Series:
    """Apply the rule to a series of any type. Whatever is no id becomes null.

    >>> clean_ids(pl.Series(["42.0", "NA", "4.00638E+12"])).to_list()
    [42, None, None]
    """
    if not can_be_ids(ids.dtype):
        return pl.Series(ids.name, dtype=pl.String).clear(len(ids))
    cell = pl.col("id")
    rows = ids.to_frame("id").lazy()
    if not ids.dtype.is_integer():
        rows = rows.select(pl.when(~is_inexact(cell, ids.dtype)).then(cell)).collect().lazy()
    return rows.select(read_ids(rows, "id", missing_ids).ids.alias(ids.name)).collect().to_series()


def id_series(array: np.ndarray[Any, Any]) -> pl.Series:
    """Return a flat array as a series for the rule, with null for objects that are neither numbers nor text."""
    if array.dtype.kind != "O":
        return pl.Series(array.astype(array.dtype.newbyteorder("="), copy=False))
    cells = without_tensors(array.tolist())
    return pl.Series([_number_or_text(cell) for cell in cells], strict=False)


def may_change(ids: pl.Series, missing_ids: MissingIds = None) -> pl.Series:
    """Return whether the rule could drop or respell each integer or text, in some column."""
    if ids.dtype.is_integer():
        return ids.is_in(_integers_among(listed_markers(missing_ids)))
    return ids.is_in(listed_markers(missing_ids)) | ids.str.contains(_ZERO_FRACTION)


def listed_markers(missing_ids: MissingIds) -> list[str]:
    """Return every spelling that may be a marker under this setting."""
    markers = USUAL_MARKERS if missing_ids is None else missing_ids
    return [without_zero_fraction(str(marker)) for marker in markers]


def kinds_that_matter(markers: Collection[str], missing_ids: MissingIds) -> set[str]:
    """Return patterns for the ids whose presence in a column makes one of these markers an id too."""
    if missing_ids is not None:
        return set()
    kinds = (_KIND_OF_DOUBTFUL_MARKER.get(without_zero_fraction(marker)) for marker in markers)
    return set(filter(None, kinds))


def without_zero_fraction(text: str) -> str:
    """Return one id with 42.0 spelled as 42. The two are the same id when there is no column to judge by."""
    return re.sub(WHOLE_NUMBER, r"\1", text)


def without_zero_fractions(text: pl.Expr) -> pl.Expr:
    """Return `without_zero_fraction` of each cell."""
    return text.str.replace(WHOLE_NUMBER, "${1}")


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


def _without_blanks(text: pl.Expr) -> pl.Expr:
    return pl.when(text.str.len_bytes() > 0).then(text)


def _read_integers(rows: pl.LazyFrame, integer: pl.Expr, missing_ids: MissingIds) -> IdColumn:
    if missing_ids is None:
        # Among integers the only usual marker is -1, and a lower id makes it an id too.
        lowest = rows.select(integer.min()).collect(engine="streaming").item()
        missing_ids = [-1] if lowest == -1 else []
    listed = _integers_among(listed_markers(missing_ids))
    if not listed:
        return IdColumn(integer, {})
    is_marker = pl.any_horizontal(integer == marker for marker in listed)
    markers = _count(rows, integer, is_marker)
    return IdColumn(pl.when(~is_marker).then(integer) if markers else integer, markers)


def _integers_among(markers: list[str]) -> list[int]:
    return [int(marker) for marker in markers if re.match(_INTEGER, marker)]


def _read_text(rows: pl.LazyFrame, text: pl.Expr, missing_ids: MissingIds) -> IdColumn:
    markers = _markers_in_text(rows, text, missing_ids)
    if markers:
        text = pl.when(~text.is_in(list(markers))).then(text)
    if _are_integers(rows, text):
        return IdColumn(text.cast(pl.Int64), markers)
    if not _always(rows, text.str.contains(WHOLE_NUMBER)):
        return IdColumn(text, markers)
    text = without_zero_fractions(text)
    return IdColumn(text.cast(pl.Int64) if _are_integers(rows, text) else text, markers)


def _markers_in_text(rows: pl.LazyFrame, text: pl.Expr, missing_ids: MissingIds) -> dict[str, int]:
    listed = listed_markers(missing_ids)
    if not listed:
        return {}
    as_floats = [text.str.starts_with(f"{marker}.0") for marker in listed if re.match(WHOLE_NUMBER, marker)]
    suspects = _count(rows, text, pl.any_horizontal(text.is_in(listed), *as_floats))
    markers = {cell: count for cell, count in suspects.items() if without_zero_fraction(cell) in listed}
    is_other = ~text.is_in(list(markers))
    kinds_of_ids = {
        kind
        for kind in kinds_that_matter(markers, missing_ids)
        if not _always(rows, ~(is_other & text.str.contains(kind)))
    }
    return {
        cell: count
        for cell, count in markers.items()
        if not kinds_of_ids & kinds_that_matter([cell], missing_ids)
    }


def _count(rows: pl.LazyFrame, cell: pl.Expr, condition: pl.Expr) -> dict[str, int]:
    """Return how many of the rows that meet the condition hold each value."""
    counts = rows.filter(condition).group_by(cell.cast(pl.String).alias("cell")).len()
    return dict(counts.sort("cell").collect(engine="streaming").iter_rows())


def _number_or_text(cell: object) -> object:
    if isinstance(cell, np.generic):
        cell = cell.item()
    if isinstance(cell, float) and np.isnan(cell):
        return None
    return cell if isinstance(cell, int | float | str | bytes) else None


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
    """Return whether no row fails the condition. If one of the first does, the rest are not read."""
    return all(
        part.select(condition.all()).collect(engine="streaming").item() for part in (rows.head(100), rows)
    )
