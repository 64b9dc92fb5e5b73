"""`Vocabulary`, which gives each id a small integer code, and helpers for columns of ids."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import polars as pl

from eval_core.common.arrays import Ints, Numbers, mark, starts_run
from eval_core.common.loops import loop

UNKNOWN = -1
# A table by id may have this many slots, or so many per id if that is more.
_TABLE_SLOTS = 1 << 22
_SLOTS_PER_ID = 8
_SAMPLE_ROWS = 4096
_SMALL_INTEGERS = (pl.Int64, pl.Int32, pl.UInt32, pl.Int16, pl.UInt16, pl.Int8, pl.UInt8)


def _whole_numbers(ids: pl.Series) -> pl.Series:
    """Return the ids as Int64, and null where that would change their spelling ("007" is not 7)."""
    numbers = ids if ids.dtype == pl.Int64 else ids.cast(pl.Int64, strict=False)
    if ids.dtype.is_integer():
        return numbers
    return pl.select(pl.when(numbers.cast(pl.String) == ids).then(numbers).alias(ids.name)).to_series()


def normalised(ids: pl.Series) -> pl.Series:
    """Return text ids in lower case, without padding or leading zeros, and with accents in one Unicode form."""
    plain = pl.first().str.normalize().str.strip_chars().str.to_lowercase().str.strip_chars_start("0")
    return ids.to_frame().lazy().select(plain).collect(engine="streaming").to_series()  # on all cores


def common_type(*columns: pl.Series) -> list[pl.Series]:
    """Return the id columns in one type, so that 42 equals "42"."""
    dtypes = {column.dtype for column in columns}
    if len(dtypes) == 1:
        return list(columns)
    fits = all(dtype in _SMALL_INTEGERS for dtype in dtypes)
    return [column.cast(pl.Int64 if fits else pl.String) for column in columns]


def blocks(column: pl.Series) -> Iterator[tuple[slice, Numbers]]:
    """Yield a column without nulls as views of its own memory, with the rows of each."""
    start = 0
    for chunk in column.get_chunks():
        yield slice(start, start + len(chunk)), chunk.to_numpy()
        start += len(chunk)


def are_scattered(ids: pl.Series) -> bool:
    """Return whether runs of one id are too short to be worth finding."""
    if len(ids) < _SAMPLE_ROWS:
        return False
    _, lengths = id_runs(ids[:_SAMPLE_ROWS])
    return len(lengths) > 0.9 * _SAMPLE_ROWS


def id_runs(ids: pl.Series) -> tuple[pl.Series, Ints]:
    """Return the id and the length of each run of equal ids. Rows mostly come user by user, so runs are few."""
    if ids.dtype in _SMALL_INTEGERS and len(ids) and not ids.has_nulls():
        first_rows = []
        first_ids = []
        for rows, block in blocks(ids):
            starts = np.flatnonzero(starts_run(block))
            first_rows.append(rows.start + starts)
            first_ids.append(block[starts])
        run_ids = np.concatenate(first_ids)
        is_new = starts_run(run_ids)  # A run may go on in the next block.
        lengths = np.diff(np.concatenate(first_rows)[is_new], append=len(ids))
        return pl.Series(ids.name, run_ids[is_new]), lengths
    encoded = ids.rle().struct
    return encoded.field("value").alias(ids.name), encoded.field("len").to_numpy().astype(np.int64)


class Vocabulary:
    """Distinct ids, each known by its position: its code.

    >>> Vocabulary(pl.Series(["42", "007"])).encode(pl.Series([7, 42])).tolist()
    [-1, 0]
    """

    def __init__(self, ids: pl.Series) -> None:
        self.ids = ids

    @classmethod
    def of(cls, ids: pl.Series) -> "Vocabulary":
        """Return the vocabulary of the distinct ids, in order."""
        if ids.dtype in _SMALL_INTEGERS and len(ids):
            lowest, highest = ids.to_frame("id").select(pl.min("id").alias("lowest"), pl.max("id")).row(0)
            if lowest >= 0 and highest < _TABLE_SLOTS:
                is_present = np.zeros(highest + 1, dtype=bool)
                for _, numbers in blocks(ids):
                    mark(numbers, is_present=is_present)
                return cls(pl.Series(ids.name, np.flatnonzero(is_present), ids.dtype))
        distinct = ids.to_frame().lazy().unique().collect(engine="streaming")  # on all cores
        return cls(distinct.to_series().sort())

    def __len__(self) -> int:
        return len(self.ids)

    def encode(self, ids: pl.Series) -> Ints:
        """Return each id's code as int32, or UNKNOWN. Ids are integers or text, and never null."""
        if not len(self) or not len(ids):
            return np.full(len(ids), UNKNOWN, dtype=np.int32)
        if ids.dtype in _SMALL_INTEGERS:
            return self._numbers.encode(ids)
        return self._texts.encode(ids.cast(pl.String))

    @cached_property
    def normalised(self) -> pl.Series:
        return normalised(self.ids.cast(pl.String))

    @cached_property
    def _texts(self) -> "_HashTable":
        return _HashTable(self.ids.cast(pl.String), np.arange(len(self), dtype=np.int32))

    @cached_property
    def _numbers(self) -> "_RangeTable | _HashTable":
        ids = _whole_numbers(self.ids)
        codes = np.arange(len(self), dtype=np.int32)
        if ids.has_nulls():
            codes = codes[ids.is_not_null().to_numpy()]
            ids = ids.drop_nulls()
        return _RangeTable(ids.to_numpy(), codes) if _is_dense(ids.to_numpy()) else _HashTable(ids, codes)


def _is_dense(ids: Ints) -> bool:
    if not len(ids):
        return False
    low = int(ids.min())
    high = int(ids.max())
    return high - low <= max(_TABLE_SLOTS, _SLOTS_PER_ID * len(ids)) and max(-low, high) < 1 << 62


class _RangeTable:
    """Codes by id, for whole numbers that lie close together."""

    def __init__(self, ids: Ints, codes: Ints) -> None:
        self._first_id = int(ids.min()) - 1  # that of the table's first slot, which no id has
        self._codes = np.full(int(ids.max()) - self._first_id + 2, UNKNOWN, dtype=np.int32)
        self._codes[ids - self._first_id] = codes

    def encode(self, ids: pl.Series) -> Ints:
        codes = np.empty(len(ids), dtype=np.int32)
        for rows, numbers in blocks(ids):
            _encode_in_range(numbers, self._first_id, self._codes, codes=codes[rows])
        return codes


@loop
def _encode_in_range(ids: Ints, lowest: int, code_by_offset: Ints, codes: Ints) -> None:
    """Look up each id's code. An id outside the table is moved to one of its ends, which both say UNKNOWN."""
    highest = lowest + len(code_by_offset) - 1
    for row in range(len(ids)):
        codes[row] = code_by_offset[np.uint32(min(max(int(ids[row]), lowest), highest) - lowest)]


class _HashTable:
    """Codes by hash, confirmed against the id itself. Built once, it is four times faster than a join.

    The few ids that lose their slot to another go to a smaller table with another seed.
    """

    def __init__(self, ids: pl.Series, codes: Ints, seed: int = 0) -> None:
        self._ids = ids.rechunk()
        self._codes = codes
        self._seed = seed
        self._rows = np.full(1 << (_SLOTS_PER_ID * len(ids)).bit_length(), UNKNOWN, dtype=np.int32)
        slots = self._slots(ids)
        rows = np.arange(len(ids))
        self._rows[slots] = rows
        lost = np.flatnonzero(self._rows[slots] != rows)
        self._rest = _HashTable(ids[lost], codes[lost], seed + 1) if len(lost) else None

    def encode(self, ids: pl.Series) -> Ints:
        if not len(self._ids):
            return np.full(len(ids), UNKNOWN, dtype=np.int32)
        ids = ids if ids.dtype == self._ids.dtype else ids.cast(self._ids.dtype)
        row = self._rows.take(self._slots(ids))
        tried = row.clip(min=0)
        matches = (self._ids[tried.view(np.uint32)] == ids).to_numpy()
        codes = np.where(matches, self._codes.take(tried), np.int32(UNKNOWN))
        if self._rest is None:
            return codes
        elsewhere = np.flatnonzero((row != UNKNOWN) & ~matches)
        if len(elsewhere):
            codes[elsewhere] = self._rest.encode(ids[elsewhere])
        return codes

    def _slots(self, ids: pl.Series) -> Ints:
        slots: Ints = ids.hash(self._seed).to_numpy().view(np.int64) >> 20
        slots &= len(self._rows) - 1
        return slots
