"""Array types, and the few operations on runs of equal values that NumPy lacks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Numbers = NDArray[Any]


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
    return first, np.diff(first, append=len(columns[0]))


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


def order_within(group: Ints, key: Numbers) -> Ints:
    """The row order that sorts by `group`, which is never negative, and then by `key`."""
    by_key = np.argsort(key)
    # NumPy sorts 16-bit numbers by radix, which makes this several times faster than lexsort.
    narrow = group.astype(np.min_scalar_type(int(group.max(initial=0))))
    return by_key[np.argsort(narrow[by_key], kind="stable")]


def distinct(*columns: Ints) -> tuple[Ints, Ints]:
    """One row for each distinct combination of values, and for every row which combination it is.

    >>> [part.tolist() for part in distinct(np.array([5, 3, 5]), np.array([1, 1, 1]))]
    [[1, 2], [1, 0, 1]]
    """
    key, span = np.zeros(len(columns[0]), dtype=np.int64), 1
    for column in columns:
        low = int(column.min()) if len(column) else 0
        width = int(column.max(initial=low)) - low + 1
        if span * width >= 1 << 63:
            key, span = np.unique(key, return_inverse=True)[1], len(key)
        key, span = key * width + (column - low), span * width
    if span > 8 * len(key):
        key, span = np.unique(key, return_inverse=True)[1], len(key)
    row_with_key = np.full(span, -1)
    row_with_key[key] = np.arange(len(key))
    present = row_with_key >= 0
    return row_with_key[present], (np.cumsum(present) - 1)[key]
