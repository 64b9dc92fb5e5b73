"""Ids are text, and arithmetic wants small numbers. A vocabulary turns one into the other."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from eval_core.arrays import BLOCK_ROWS, Ints, Numbers, run_lengths, starts_run

UNKNOWN = -1
# A lookup table may have this many slots, or eight per id if that is more.
_TABLE_SLOTS = 1 << 22
_SMALL_INTEGERS = (pl.Int64, pl.Int32, pl.UInt32, pl.Int16, pl.UInt16, pl.Int8, pl.UInt8)


def whole_numbers(ids: pl.Series) -> pl.Series:
    """The ids as Int64, and null where that would change their spelling ("007" is not 7)."""
    numbers = ids if ids.dtype == pl.Int64 else ids.cast(pl.Int64, strict=False)
    if ids.dtype.is_integer():
        return numbers
    return pl.select(pl.when(numbers.cast(pl.String) == ids).then(numbers).alias(ids.name)).to_series()


def common_type(*columns: pl.Series) -> list[pl.Series]:
    """The id columns in one type, so that 42 equals "42"."""
    dtypes = {column.dtype for column in columns}
    if len(dtypes) == 1:
        return list(columns)
    fits = all(dtype in _SMALL_INTEGERS for dtype in dtypes)
    return [column.cast(pl.Int64 if fits else pl.String) for column in columns]


def blocks(column: pl.Series) -> Iterator[tuple[slice, Numbers]]:
    """A column without nulls as views of its own memory, each small enough for the processor's cache."""
    start = 0
    for chunk in column.get_chunks():
        values = chunk.to_numpy()
        for first in range(0, len(values), BLOCK_ROWS):
            block = values[first : first + BLOCK_ROWS]
            yield slice(start, start := start + len(block)), block


def id_runs(ids: pl.Series) -> tuple[pl.Series, Ints]:
    """The id and the length of each run of equal ids. Rows mostly come user by user, so runs are few."""
    if ids.dtype in _SMALL_INTEGERS and not ids.has_nulls():
        first = np.flatnonzero(starts_run(ids.to_numpy()))
    else:
        changes = ids[1:].ne_missing(ids[:-1]).arg_true().to_numpy().astype(np.int64)
        first = np.concatenate([[0], changes + 1])[: len(ids)]
    return ids[first], run_lengths(first, len(ids))


class Vocabulary:
    """Distinct ids, each known by its position: its code.

    >>> Vocabulary(pl.Series(["42", "007"])).encode(pl.Series([7, 42])).tolist()
    [-1, 0]
    """

    def __init__(self, ids: pl.Series) -> None:
        self.ids = ids

    @classmethod
    def of(cls, ids: pl.Series) -> "Vocabulary":
        """The distinct ids in order."""
        if ids.dtype in _SMALL_INTEGERS and len(ids):
            numbers = ids.to_numpy()
            if numbers.min() >= 0 and (highest := int(numbers.max())) < _TABLE_SLOTS:
                present = np.zeros(highest + 1, dtype=bool)
                present[numbers] = True
                return cls(pl.Series(ids.name, np.flatnonzero(present), ids.dtype))
        return cls(ids.unique().sort())

    def __len__(self) -> int:
        return len(self.ids)

    def encode(self, ids: pl.Series) -> Ints:
        """Each id's code as int32, or UNKNOWN. Ids are integers or text, and never null."""
        if not len(self) or not len(ids):
            return np.full(len(ids), UNKNOWN, dtype=np.int32)
        if ids.dtype in _SMALL_INTEGERS:
            return self._encode_numbers(ids)
        return self._encode_text(ids.cast(pl.String))

    def _encode_text(self, ids: pl.Series) -> Ints:
        codes = ids.cast(self._enum, strict=False).to_physical()
        return codes.cast(pl.Int32).fill_null(UNKNOWN).to_numpy()

    def _encode_numbers(self, ids: pl.Series) -> Ints:
        if self._table is not None:
            before_first, table = self._table
            codes = np.empty(len(ids), dtype=np.int32)
            for rows, numbers in blocks(ids):
                # Both ends of the table say UNKNOWN, and every id outside it is clipped to an end.
                table.take(np.subtract(numbers, before_first, dtype=np.int64), mode="clip", out=codes[rows])
            return codes
        found = ids.cast(pl.Int64).to_frame("id").join(self._numbers, "id", "left", maintain_order="left")
        return found["code"].fill_null(UNKNOWN).to_numpy()

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum(self.ids.cast(pl.String))

    @cached_property
    def _numbers(self) -> pl.DataFrame:
        codes = np.arange(len(self), dtype=np.int32)
        numbers = pl.DataFrame({"id": whole_numbers(self.ids), "code": codes})
        return numbers.drop_nulls() if numbers["id"].has_nulls() else numbers

    @cached_property
    def _table(self) -> tuple[int, Ints] | None:
        """Codes by id, where the ids are dense enough. A lookup is ten times faster than a join."""
        ids = self._numbers["id"].to_numpy()
        if not len(ids):
            return None
        low, high = int(ids.min()), int(ids.max())
        if high - low > max(_TABLE_SLOTS, 8 * len(ids)) or max(-low, high) > 1 << 62:
            return None
        table = np.full(high - low + 3, UNKNOWN, dtype=np.int32)
        table[ids - (low - 1)] = self._numbers["code"].to_numpy()
        return low - 1, table
