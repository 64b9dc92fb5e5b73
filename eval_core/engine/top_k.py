"""The matrix of item ids that a model's `recommend` returns."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from eval_core.common.arrays import Numbers
from eval_core.common.clean_ids import clean_ids, id_series, is_inexact
from eval_core.common.plurals import counted
from eval_core.common.tensors import without_tensors
from eval_core.errors import InputError
from eval_core.ranking.factors import distinct_ids
from eval_core.readers.file_options import FileOptions
from eval_core.readers.tables.checked import refuse_missing
from eval_core.readers.tables.layouts import ID_COLUMNS
from eval_core.readers.tables.orders import PADDING_SCORE
from eval_core.readers.tables.raw import POSITION, RawTable
from eval_core.readers.tables.rivals.other_order import UnsortedListError
from eval_core.readers.tables.table import Table, open_table

_NAME = "TopK"


class TopK:
    """A model's lists as a matrix: a row of item ids for each user, best first.

    A slot is empty if it holds `padding` or a missing id, such as None or NaN, or if its score is -inf or the lowest
    float32. No later item moves up into an empty slot. Arrays may also be PyTorch tensors.

    Args:
        user_ids: The user of each row.
        item_ids: The matrix of item ids. Its rows have equal length.
        scores: A score for each slot, which must not rise along a row. Equal scores tie.
        padding: The value that fills a short row.
        missing_ids: The values that stand for no id, in place of the usual markers such as NULL.
        request_ids: In place of `user_ids`, the request of each row.
        seed_item_ids: In place of `user_ids`, the item whose neighbours each row holds.

    Raises:
        InputError: The shapes do not fit, an id of a row is missing or repeated, or a row is not best first.

    >>> from eval_core import evaluate
    >>> top = TopK(user_ids=["ann", "bo"], item_ids=[[7, 5], [5, -1]])
    >>> evaluate(top, {"ann": [5], "bo": [5]}, ["mrr@10"])["mrr@10"]
    0.75
    """

    def __init__(
        self,
        user_ids: Any = None,
        item_ids: Any = None,
        scores: Any = None,
        *,
        padding: object = -1,
        missing_ids: Iterable[str | int] | None = None,
        request_ids: Any = None,
        seed_item_ids: Any = None,
    ) -> None:
        ids_by_role = {"user": user_ids, "request": request_ids, "seed": seed_item_ids}
        roles = [role for role, ids in ids_by_role.items() if ids is not None]
        if len(roles) != 1:
            raise InputError(
                "TopK needs exactly one of user_ids, request_ids and seed_item_ids, with an id for each row."
            )
        [role] = roles
        keys = distinct_ids(f"{role}_ids", ids_by_role[role]).alias(role)
        item_ids, scores, padding = without_tensors((item_ids, scores, padding))
        matrix = np.asarray(item_ids, dtype=None if hasattr(item_ids, "dtype") else object)
        if matrix.ndim != 2 or len(matrix) != len(keys) or not matrix.size:
            raise InputError(
                f"item_ids has shape {matrix.shape}, but needs {counted(len(keys), 'row')} of equal length. "
                f"Fill short rows with {padding!r}, or pass a dictionary of lists."
            )
        score_matrix = None if scores is None else _score_matrix(scores, matrix.shape)
        options = FileOptions(missing_ids=None if missing_ids is None else list(missing_ids))
        cells = _cells(matrix)
        self._names = {role: f"{role}_ids", "item": "item_ids"}
        if missing_ids is None and _are_natural_numbers(cells, padding):
            is_filled = pl.repeat(True, len(cells), eager=True)
            lists = _whole_lists(keys, cells, score_matrix)
        else:
            is_filled = _is_not_padding(cells, matrix, padding)
            is_full = is_filled.all()
            lists = (
                _whole_lists(keys, clean_ids(cells, options.missing_ids), score_matrix) if is_full else None
            )
        self._rows = _filled_slots(keys, cells, score_matrix, is_filled, options) if lists is None else lists
        self._counts = {"list_rows_without_id": len(cells) - len(self._rows)} if lists is None else {}

    def table(self, name: str) -> Table:
        """Return the lists as a checked table. Where no slot is empty, each row holds a whole list, as an array.

        >>> TopK(user_ids=["ann", "bo"], item_ids=[[7, 5], [5, -1]]).table("als").rows.collect().rows()
        [('ann', 7, 1), ('ann', 5, 2), ('bo', 5, 1)]
        """
        rows = self._rows
        return Table(
            name, rows.lazy(), rows, lambda row: f"{name}, row {row + 1}", self._names, counts=self._counts
        )

    def long_rows(self) -> pl.DataFrame:
        """Return a row per slot, with the usual names of columns."""
        rows = self._rows
        dtype = rows["item"].dtype
        if isinstance(dtype, pl.Array):
            rows = rows.explode(rows.columns[1:])
            if "score" not in rows.columns:
                rows = rows.with_columns(rank=pl.int_range(pl.len()) % dtype.size + 1)
        return rows.rename(ID_COLUMNS, strict=False)


def _cells(matrix: Numbers) -> pl.Series:
    """Return what the slots hold, row after row."""
    cells = id_series(matrix.ravel()).alias("item")
    if cells.dtype.is_float() and cells.to_frame().select(is_inexact(pl.first(), cells.dtype).any()).item():
        raise InputError(
            "item_ids holds numbers that are not exact whole numbers. Check that it was not swapped with the scores."
        )
    return cells


def _score_matrix(scores: Any, shape: tuple[int, ...]) -> Numbers:
    matrix = np.asarray(scores)
    if matrix.shape != shape:
        raise InputError(
            f"scores has shape {matrix.shape}, but item_ids has shape {shape}. Give a score per item."
        )
    return matrix if matrix.dtype == np.float32 else matrix.astype(float, copy=False)


def _are_full_and_sorted(scores: Numbers) -> bool:
    """Return whether no score is NaN, marks padding or exceeds the one before it."""
    return bool((scores[:, 1:] <= scores[:, :-1]).all() and scores[:, -1].min() > PADDING_SCORE)


def _are_natural_numbers(cells: pl.Series, padding: object) -> bool:
    """Return whether one pass shows that no slot holds the padding or a usual marker."""
    if not cells.dtype.is_integer() or cells.dtype == pl.Int128 or padding not in (None, -1):
        return False
    lowest = cells.min()
    return isinstance(lowest, int) and lowest >= 0


def _is_not_padding(cells: pl.Series, matrix: Numbers, padding: object) -> pl.Series:
    if cells.dtype == pl.String and padding is not None:
        return cells.ne_missing(str(padding))
    return pl.Series(matrix.ravel() != padding)


def _whole_lists(keys: pl.Series, items: pl.Series, scores: Numbers | None) -> pl.DataFrame | None:
    """Return the lists without a copy, or None if the checks would find something to drop or to refuse."""
    if items.has_nulls() or not (scores is None or _are_full_and_sorted(scores)):
        return None
    columns = [items] if scores is None else [items, pl.Series("score", scores.ravel())]
    return pl.DataFrame([keys, *(column.reshape((len(keys), -1)) for column in columns)])


def _has_gap(is_filled: pl.Series, width: int) -> bool:
    """Return whether an item follows an empty slot in some row."""
    filled = is_filled.to_numpy().reshape(-1, width)
    return bool((filled[:, 1:] > filled[:, :-1]).any())


def _filled_slots(
    keys: pl.Series, cells: pl.Series, scores: Numbers | None, is_filled: pl.Series, options: FileOptions
) -> pl.DataFrame:
    """Return the filled slots as rows, which are checked as those of any other ordered list."""
    width = len(cells) // len(keys)
    if scores is not None and _has_gap(is_filled, width):
        # An empty slot before an item must reach the checks, which keep its place.
        cells = cells.set(~is_filled, None)
        is_filled = pl.repeat(True, len(cells), eager=True)
    slots = is_filled.arg_true()
    row_of_slot = slots // width
    positions = (slots - row_of_slot * width + 1).cast(pl.Int32).alias(POSITION)
    columns = [keys.gather(row_of_slot), cells.filter(is_filled), positions]
    if scores is not None:
        columns.append(pl.Series("score", scores.ravel()).filter(is_filled))

    def place(row: int) -> str:
        return f"{_NAME}, slot [{slots[row] // width}, {slots[row] % width}]"

    raw = RawTable.of_frame(_NAME, pl.DataFrame(columns).rename(ID_COLUMNS, strict=False), place)
    try:
        with open_table(raw, "lists", options) as table:
            rows = table.collect()
            refuse_missing(table, rows)
    except UnsortedListError as error:
        raise InputError(
            f"{error.place}: its score is above the score before it, but rows must be best first. "
            "If higher is better, sort each row. If these are distances, negate them. "
            "To keep the rows' order, leave the scores out."
        ) from None
    return rows
