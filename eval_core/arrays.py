"""Array types, and the few operations on runs of equal values that NumPy lacks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Numbers = NDArray[Any]

# Temporaries of this many rows stay in the processor's cache.
BLOCK_ROWS = 1 << 16


def starts_run(*columns: Numbers) -> Bools:
    """Whether each row differs from the one before it in any column.

    >>> starts_run(np.array([4, 4, 7])).tolist()
    [True, False, True]
    """
    starts = np.ones(len(columns[0]), dtype=bool)
    np.not_equal(columns[0][1:], columns[0][:-1], out=starts[1:])
    for column in columns[1:]:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def runs(*columns: Numbers) -> tuple[Ints, Ints]:
    """The first row and the length of each run of equal rows.

    >>> [part.tolist() for part in runs(np.array([4, 4, 7]))]
    [[0, 2], [2, 1]]
    """
    first = np.flatnonzero(starts_run(*columns))
    return first, run_lengths(first, len(columns[0]))


def run_lengths(first: Ints, rows: int) -> Ints:
    lengths = np.empty_like(first)
    np.subtract(first[1:], first[:-1], out=lengths[:-1])
    lengths[-1:] = rows - first[-1:]
    return lengths


def starts_of(group: Ints, groups: int) -> Ints:
    """For a sorted column of group numbers, the first row of each group, and lastly the number of rows."""
    first, lengths = runs(group)
    sizes = np.zeros(groups + 1, dtype=np.int64)
    sizes[group[first] + 1] = lengths
    return np.cumsum(sizes)


def ranges(first: Ints | int, length: Ints) -> Ints:
    """Several ranges, end to end.

    >>> ranges(np.array([10, 20]), np.array([2, 3])).tolist()
    [10, 11, 20, 21, 22]
    """
    ends = np.cumsum(length)
    values: Ints = np.repeat(first - ends + length, length)
    values += np.arange(len(values))
    return values


def slices_of_weight(weight: Ints, limit: int) -> list[slice]:
    """Cut rows into slices that each weigh about `limit`. A heavier row ends its slice.

    >>> slices_of_weight(np.array([3, 3, 9, 1]), 6)
    [slice(0, 2, None), slice(2, 3, None), slice(3, 4, None)]
    """
    first, length = runs((np.cumsum(weight) - weight) // limit)
    return [slice(start, start + count) for start, count in zip(first.tolist(), length.tolist(), strict=True)]


def stable_order(*columns: Ints) -> Ints:
    """The row order that sorts by these columns, the first one first. Equal rows keep their order.

    >>> stable_order(np.array([2, 1, 2, 1]), np.array([7, 9, 5, 9])).tolist()
    [1, 3, 2, 0]
    """
    key, span = _packed(columns)
    row_bits = len(key).bit_length()
    if span << row_bits >= 1 << 63:
        return np.argsort(key, kind="stable")
    # NumPy sorts plain numbers several times faster than it sorts indices, so the index rides in the low bits.
    key <<= row_bits
    key |= np.arange(len(key))
    key.sort()
    key &= (1 << row_bits) - 1
    return key


def order_within(group: Ints, key: Numbers) -> Ints:
    """The row order that sorts by `group`, which is never negative, and then by `key`, of any type."""
    if key.dtype.itemsize <= 4 and key.dtype.kind != "f":
        return stable_order(group, key)
    by_key = np.argsort(key)
    return by_key[stable_order(group[by_key])]


def _packed(columns: Sequence[Ints]) -> tuple[Ints, int]:
    """One new number per row, below the span given with it, that orders the rows as the columns do."""
    key, span = np.zeros(len(columns[0]), dtype=np.int64), 1
    for column in columns if len(key) else ():
        low = int(column.min())
        if (width := int(column.max()) - low + 1) == 1:
            continue
        if span * width >= 1 << 63:
            key, span = np.unique(key, return_inverse=True)[1], len(key)
        if span > 1:
            key *= width
        key += column
        if low:
            key -= low
        span *= width
    return key, span


def distinct(*columns: Ints) -> tuple[Ints, Ints]:
    """One row for each distinct combination of values, and for every row which combination it is.

    >>> [part.tolist() for part in distinct(np.array([5, 3, 5]), np.array([1, 1, 1]))]
    [[1, 2], [1, 0, 1]]
    """
    key, span = _packed(columns)
    if span > max(8 * len(key), 4096):
        key, span = np.unique(key, return_inverse=True)[1], len(key)
    row_with_key = np.full(span, -1)
    row_with_key[key] = np.arange(len(key))
    present = row_with_key >= 0
    return row_with_key[present], (np.cumsum(present) - 1)[key]
