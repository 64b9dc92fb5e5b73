"""Array types, and the few operations on runs of equal values that NumPy lacks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eval_core.common.loops import loop

Ints = NDArray[np.signedinteger[Any]]
Indices = NDArray[np.uint32]  # A loop need not check whether these count from the end, and so is quicker.
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Numbers = NDArray[Any]


def as_indices(numbers: Ints | Indices) -> Indices:
    """Return numbers that are not negative as `Indices`, without a copy if they have 32 bits."""
    return numbers.view(np.uint32) if numbers.itemsize == 4 else numbers.astype(np.uint32)


def starts_run(*columns: Numbers) -> Bools:
    """Return whether each row differs from the one before it in any column.

    >>> starts_run(np.array([4, 4, 7])).tolist()
    [True, False, True]
    """
    starts = np.ones(len(columns[0]), dtype=bool)
    np.not_equal(columns[0][1:], columns[0][:-1], out=starts[1:])
    for column in columns[1:]:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def runs(*columns: Numbers) -> tuple[Ints, Ints]:
    """Return the first row and the length of each run of equal rows.

    >>> [part.tolist() for part in runs(np.array([4, 4, 7]))]
    [[0, 2], [2, 1]]
    """
    first = np.flatnonzero(starts_run(*columns))
    lengths = np.empty_like(first)
    np.subtract(first[1:], first[:-1], out=lengths[:-1])
    lengths[-1:] = len(columns[0]) - first[-1:]
    return first, lengths


def starts_of(group: Ints, groups: int) -> Ints:
    """Return the first row of each group in a sorted column of group numbers, and lastly the number of rows."""
    return np.maximum.accumulate(_ends_of(as_indices(group), groups))


@loop
def _ends_of(group: Indices, groups: int) -> Ints:
    ends = np.zeros(groups + 1, np.int64)
    for row in range(len(group)):
        ends[group[row] + 1] = row + 1
    return ends


def ranges(first: Ints | int, length: Ints, dtype: type = np.int64) -> Ints:
    """Return several ranges, end to end.

    >>> ranges(np.array([10, 20]), np.array([2, 3])).tolist()
    [10, 11, 20, 21, 22]
    """
    values: Ints = np.empty(length.sum(), dtype=dtype)
    firsts = np.broadcast_to(first, len(length)).astype(np.int64)
    _count_up(firsts, length.astype(np.int64, copy=False), values=values)
    return values


@loop
def _count_up(first: Ints, length: Ints, values: Ints) -> None:
    filled = 0
    for run in range(len(first)):
        for step in range(length[run]):
            values[np.uint64(filled + step)] = first[run] + step
        filled += length[run]


def looked_up(table: Numbers, code: Ints | Indices) -> Numbers:
    """Return the table's entry for each code. Unlike `take`, it makes no copy of 32-bit codes."""
    entries = np.empty(len(code), dtype=table.dtype)
    _look_up(table, code, entries=entries)
    return entries


@loop
def _look_up(table: Numbers, code: Ints | Indices, entries: Numbers) -> None:
    for row in range(len(code)):
        entries[row] = table[code[row]]


@loop
def mark(numbers: Ints | Indices, is_present: Bools) -> None:
    """Set the entry of each number, none of which is negative."""
    for number in numbers:
        is_present[np.uint64(number)] = True


def sums_by(group_of: Ints | Indices, terms: Numbers, groups: int) -> Floats:
    """Return each group's sum of terms. Unlike `bincount`, it makes no copy of 32-bit groups.

    >>> sums_by(np.array([1, 0, 1]), np.array([7, 8, 9]), 2).tolist()
    [8.0, 16.0]
    """
    return _sums_by(as_indices(group_of), np.asarray(terms, dtype=float), groups)


@loop
def _sums_by(group_of: Indices, terms: Floats, groups: int) -> Floats:
    sums = np.zeros(groups)
    for row in range(len(group_of)):
        sums[group_of[row]] += terms[row]
    return sums


def grouped(group_of: Ints | Indices, values: Numbers, groups: int) -> tuple[Ints, Numbers]:
    """Sort values by their group, by counting. Return where each group starts, lastly the end, and the values.

    >>> [part.tolist() for part in grouped(np.array([1, 0, 1]), np.array([7, 8, 9]), 2)]
    [[0, 1, 3], [8, 7, 9]]
    """
    in_order = np.empty(len(values), dtype=values.dtype)
    return _group(as_indices(group_of), values, groups, in_order=in_order), in_order


@loop
def _group(group_of: Indices, values: Numbers, groups: int, in_order: Numbers) -> Ints:
    starts = np.zeros(groups + 2, np.int64)
    for group in group_of:
        starts[group + 2] += 1
    for group in range(groups):
        starts[group + 2] += starts[group + 1]
    # From here on, starts[g + 1] is the next free place of group g. It ends as the start of the next group.
    for row in range(len(group_of)):
        in_order[starts[group_of[row] + 1]] = values[row]
        starts[group_of[row] + 1] += 1
    return starts[:-1]


def take_runs(values: Numbers, first: Ints, length: Ints) -> Numbers:
    """Return several runs of the values, end to end.

    >>> take_runs(np.array([5, 6, 7, 8]), np.array([2, 0]), np.array([2, 1])).tolist()
    [7, 8, 5]
    """
    taken = np.empty(length.sum(), dtype=values.dtype)
    _copy_runs(values, first.astype(np.int64, copy=False), length.astype(np.int64, copy=False), taken=taken)
    return taken


@loop
def _copy_runs(values: Numbers, first: Ints, length: Ints, taken: Numbers) -> None:
    filled = 0
    for run in range(len(first)):
        source = values[first[run] :]
        target = taken[filled:]
        for row in range(length[run]):
            target[row] = source[row]
        filled += length[run]


def slices_of_weight(weight: Ints, limit: int) -> list[slice]:
    """Cut rows into slices that each weigh about `limit`. A heavier row ends its slice.

    >>> slices_of_weight(np.array([3, 3, 9, 1]), 6)
    [slice(0, 2, None), slice(2, 3, None), slice(3, 4, None)]
    """
    first, length = runs((np.cumsum(weight) - weight) // limit)
    return [slice(start, start + count) for start, count in zip(first.tolist(), length.tolist(), strict=True)]


def stable_order(*columns: Ints) -> Ints:
    """Return the row order that sorts by these columns, the first one first. Equal rows keep their order.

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
    """Return the row order that sorts by `group` and then by `key`, which holds numbers of any type and no NaN.

    >>> order_within(np.array([1, 0, 1, 1]), np.array([0.5, 9.0, -np.inf, 0.25])).tolist()
    [1, 2, 3, 0]
    """
    if not len(key):
        return np.empty(0, dtype=np.int64)
    bits = _as_unsigned(key)
    bits -= bits.min()
    room = 61 - len(key).bit_length() - (int(group.max()) - int(group.min())).bit_length()
    dropped = max(0, int(bits.max()).bit_length() - max(room, 1))
    # Sort on as many leading bits as fit beside the group and the row, and then mend the few runs of rows
    # that differ only in the other bits.
    leading = (bits >> np.uint64(dropped)).view(np.int64)
    order = stable_order(group, leading)
    if dropped:
        exact = bits[order]
        sorted_group = group[order]
        wrong = np.flatnonzero((exact[1:] < exact[:-1]) & (sorted_group[1:] == sorted_group[:-1]))
        if len(wrong):
            run = np.cumsum(starts_run(sorted_group, exact >> np.uint64(dropped)))
            rows = np.flatnonzero(np.isin(run, run[wrong], kind="table"))
            order[rows] = order[rows[np.lexsort((exact[rows], run[rows]))]]
    return order


def _as_unsigned(values: Numbers) -> NDArray[np.uint64]:
    """Return a new array of unsigned numbers in the same order, with equal values still equal."""
    if values.dtype.kind == "u":
        return values.astype(np.uint64)
    if values.dtype.kind == "f":
        # Adding zero turns -0.0 into 0.0. Negative floats run backwards as integers, so their bits flip.
        signed = np.add(values, 0.0, dtype=np.float64).view(np.int64)
        signed ^= (signed >> 63) & (2**63 - 1)
    else:
        signed = values.astype(np.int64)
    signed ^= -(2**63)
    return signed.view(np.uint64)


def _packed(columns: Sequence[Ints | Bools]) -> tuple[Ints, int]:
    """Return a number per row that orders the rows as the columns do, and a bound above those numbers."""
    key = np.zeros(len(columns[0]), dtype=np.int64)
    span = 1
    if not len(key):
        return key, span
    for column in columns:
        low = int(column.min())
        width = int(column.max()) - low + 1
        if width == 1:
            continue
        if span * width >= 1 << 63:
            key = np.unique(key, return_inverse=True)[1]
            span = len(key)
        if span > 1:
            key *= width
        key += column
        if low:
            key -= low
        span *= width
    return key, span


def distinct(*columns: Ints | Bools) -> tuple[Ints, Ints]:
    """Return one row for each distinct combination of values, and for every row which combination it is.

    >>> [part.tolist() for part in distinct(np.array([5, 3, 5]), np.array([1, 1, 1]))]
    [[1, 2], [1, 0, 1]]
    """
    key, span = _packed(columns)
    if span > max(8 * len(key), 4096):
        order = stable_order(key)
        is_new = starts_run(key[order])
        combination = np.empty_like(order)
        combination[order] = np.cumsum(is_new) - 1
        return order[is_new], combination
    row_with_key = np.full(span, -1)
    row_with_key[key] = np.arange(len(key))
    present = row_with_key >= 0
    return row_with_key[present], (np.cumsum(present) - 1)[key]
