"""The matrix of item ids that a model's `recommend` returns."""

from typing import Any

import numpy as np
import polars as pl

from eval_core.errors import InputError
from eval_core.ranking.factors import as_ids, distinct_ids
from eval_core.readers.tables.kinds import ID_COLUMNS
from eval_core.readers.tables.table import Table

# Libraries fill a short row's scores with -inf, or with the lowest float32.
_NO_SCORE = float(np.finfo(np.float32).min)


class TopK:
    """A row of item ids for each user, best first. Give `request_ids` or `seed_item_ids` for rows of those instead.

    Equal `scores` tie. A slot is empty if it holds `padding`, None or NaN, or if its score is -inf or the lowest float.

    >>> TopK(user_ids=["ann", "bo"], item_ids=[[7, 5], [5, -1]]).table("als").rows.collect().rows()
    [('ann', 7, 1), ('ann', 5, 2), ('bo', 5, 1)]
    """

    def __init__(
        self,
        user_ids: Any = None,
        item_ids: Any = None,
        scores: Any = None,
        *,
        padding: object = -1,
        request_ids: Any = None,
        seed_item_ids: Any = None,
    ) -> None:
        given = {"user": user_ids, "request": request_ids, "seed": seed_item_ids}
        if len(roles := [role for role, ids in given.items() if ids is not None]) != 1:
            raise InputError(
                "TopK needs one of user_ids, request_ids and seed_item_ids, with an id for each row."
            )
        self._keys = distinct_ids(f"{roles[0]}_ids", given[roles[0]]).alias(roles[0])
        matrix = np.asarray(item_ids, dtype=None if hasattr(item_ids, "dtype") else object)
        if matrix.ndim != 2 or len(matrix) != len(self._keys) or not matrix.size:
            raise InputError(
                f"item_ids has shape {matrix.shape}, and must have {len(self._keys):,} rows of one length. "
                f"Fill short rows with {padding!r}, or pass a dictionary of lists."
            )
        self._shape, self._items, self._scores = (
            matrix.shape,
            as_ids("item_ids", matrix.ravel()).alias("item"),
            None,
        )
        if (
            self._items.has_nulls()
            and matrix.dtype.kind == "f"
            and self._items.null_count() > np.isnan(matrix).sum()
        ):
            raise InputError(
                "item_ids holds numbers that are no exact ids. Check that it was not swapped with the scores."
            )
        is_padding = (
            self._items.cast(pl.String) == str(padding)
            if self._items.dtype == pl.String
            else pl.Series(matrix.ravel() == padding)
        )
        self._is_filled = ~is_padding.fill_null(True) & self._items.is_not_null()
        if scores is not None:
            self._scores = self._checked(np.asarray(scores, dtype=float))

    def table(self, name: str) -> Table:
        rows, width = self._shape
        cells = [own for own in (self._items, self._scores) if own is not None]
        if self._is_filled.all():
            frame = pl.DataFrame([self._keys, *(own.reshape((rows, width)) for own in cells)])
        else:
            slot = self._is_filled.arg_true()
            ranks = [(slot % width + 1).cast(pl.Int32).alias("rank")] if self._scores is None else []
            frame = pl.DataFrame(
                [self._keys.gather(slot // width), *(own.gather(slot) for own in cells), *ranks]
            )
        names = {role: f"{role}_ids" for role in (self._keys.name, "item")}
        return Table(name, frame.lazy(), frame, 0, lambda row: f"{name}, row {row + 1}", names)

    def long_rows(self) -> pl.DataFrame:
        """Return a row per slot, with the usual names of columns."""
        rows = self.table("").rows.collect()
        if rows["item"].dtype == pl.Array:
            rows = rows.explode(rows.columns[1:])
            rows = (
                rows
                if "score" in rows.columns
                else rows.with_columns(rank=pl.int_range(pl.len()) % self._shape[1] + 1)
            )
        return rows.rename(ID_COLUMNS, strict=False)

    def _checked(self, scores: Any) -> pl.Series:
        if scores.shape != self._shape:
            raise InputError(
                f"scores has shape {scores.shape}, and item_ids {self._shape}. Give a score per item."
            )
        self._is_filled &= pl.Series(~(scores.ravel() <= _NO_SCORE))
        is_filled = self._is_filled.to_numpy().reshape(self._shape)
        faults = {
            "is NaN": np.isnan(scores) & is_filled,
            "is followed by a higher one": (scores[:, 1:] > scores[:, :-1])
            & is_filled[:, 1:]
            & is_filled[:, :-1],
        }
        for cause, is_bad in faults.items():
            if is_bad.any():
                row, column = np.argwhere(is_bad)[0]
                raise InputError(
                    f"scores[{row}, {column}] {cause}, and rows must be best first. Negate distances."
                )
        return pl.Series("score", scores.ravel())
