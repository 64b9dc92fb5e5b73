"""Lay lists of items end to end, in whichever form Python code holds them."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from eval_core.common.arrays import Ints, ranges
from eval_core.common.clean_ids import id_series
from eval_core.common.plurals import counted
from eval_core.common.tensors import without_tensors
from eval_core.readers.column_names import names_an_item
from eval_core.readers.tables.raw import POSITION


class NoListError(ValueError):
    """An entry is no list of items. The message completes "it has …", and gives the remedy."""

    def __init__(self, index: int, message: str) -> None:
        super().__init__(message)
        self.index = index


@dataclass(frozen=True)
class FlatLists:
    """Lists end to end."""

    lengths: Ints
    items: pl.Series
    values: pl.Series | None = None  # each item's score or grade
    is_ordered: bool = True  # whether each list was given best first, which a dictionary is not

    def rows(self, keys: pl.DataFrame, values_name: str | None) -> pl.DataFrame:
        """Return each item with its list's row of `keys`, any POSITION, and any value under `values_name`."""
        rows = keys[np.repeat(np.arange(len(keys)), self.lengths)].with_columns(item_id=self.items)
        if self.is_ordered:
            rows = rows.with_columns(pl.Series(POSITION, ranges(1, self.lengths, np.int32)))
        if self.values is not None and values_name:
            rows = rows.with_columns(self.values.alias(values_name))
        return rows


class _Entry(NamedTuple):
    form: str
    items: Any
    values: Any = None


_LIST = "a list"
_PAIR = "a pair of ids and scores"
_DICTIONARY = "a dictionary"


def flat_lists(lists: Any, *, needs_order: bool) -> FlatLists:
    """Read a matrix, or a sequence of lists, arrays, dictionaries, Series or pairs of ids and scores.

    >>> flat = flat_lists([{"a": 0.5, "b": 0.1}, {}], needs_order=True)
    >>> flat.lengths.tolist(), flat.items.to_list(), flat.values.to_list()
    ([2, 0], ['a', 'b'], [0.5, 0.1])
    """
    if isinstance(lists, pl.Series):
        cells = lists.arr.to_list() if lists.dtype == pl.Array else lists
        sizes = cells.list.len().fill_null(0)
        return FlatLists(sizes.to_numpy().astype(np.int64), cells.filter(sizes > 0).explode())
    if isinstance(lists, np.ndarray) and lists.ndim == 2:
        return FlatLists(np.full(len(lists), lists.shape[1]), id_series(lists.ravel()))
    entries = [_entry(index, given, needs_order=needs_order) for index, given in enumerate(lists)]
    form = _one_form(entries)
    items = series_of(chain.from_iterable(entry.items for entry in entries))
    values = None
    if form in (_PAIR, _DICTIONARY):
        values = series_of(chain.from_iterable(entry.values for entry in entries if len(entry.items)))
    lengths = np.array([len(entry.items) for entry in entries], dtype=np.int64)
    return FlatLists(lengths, items, values, is_ordered=needs_order and form != _DICTIONARY)


def series_of(cells: Iterable[Any]) -> pl.Series:
    """Return Python objects as a series, with NumPy's and PyTorch's scalars as plain numbers."""
    cells = list(cells)
    if any(hasattr(cell_type, "item") for cell_type in set(map(type, cells))):
        cells = [cell.item() if hasattr(cell, "item") else cell for cell in without_tensors(cells)]
    return pl.Series(cells, strict=False)


def _entry(index: int, given: Any, *, needs_order: bool) -> _Entry:
    if isinstance(given, list):  # the commonest form, which is quick to tell
        return _list_entry(index, given)
    if isinstance(given, Mapping):
        return _Entry(_DICTIONARY, given.keys(), given.values())
    if hasattr(given, "iloc") and not hasattr(given, "columns"):
        return _series_entry(index, given)
    given = without_tensors(given)
    if not _is_sequence(given):
        raise NoListError(index, f"{given!r:.80}. Give a list of items, or a dictionary of their scores")
    if isinstance(given, Set):
        if needs_order:
            raise NoListError(index, "a set, which has no order. Give a list, best first")
        return _Entry(_LIST, given)
    if isinstance(given, tuple) and len(given) == 2 and all(map(_is_half_of_pair, given)):
        items, values = map(_as_list, given)
        if len(items) != len(values):
            raise NoListError(
                index,
                f"{counted(len(items), 'id')} and {counted(len(values), 'score')}. Give each id a score",
            )
        return _Entry(_PAIR, items, values)
    return _list_entry(index, _as_list(given))


def _list_entry(index: int, items: list[Any]) -> _Entry:
    if items and isinstance(items[0], list | tuple):
        raise NoListError(
            index, f"{items[0]!r:.80} for an item. For pairs of item and value, pass dict(pairs)"
        )
    return _Entry(_LIST, items)


def _series_entry(index: int, series: Any) -> _Entry:
    """Read a pandas Series as items, or as scores by item. Whole numbers under whole numbers could be either."""
    as_items = _Entry(_LIST, series.astype(object).where(series.notna(), None).tolist())
    as_scores = _Entry(_DICTIONARY, series.index.tolist(), series.tolist())
    if series.dtype.kind not in "iuf":
        return as_items
    has_fractions = (series.dropna() % 1 != 0).any()
    if has_fractions or series.index.dtype.kind not in "iu" or names_an_item(str(series.index.name)):
        return as_scores
    if names_an_item(str(series.name)) or series.index.tolist() == list(range(len(series))):
        return as_items
    raise NoListError(
        index,
        "a Series of whole numbers, which could be items, or scores by item. "
        "Pass its .tolist() for items, or its .to_dict() for scores",
    )


def _one_form(entries: list[_Entry]) -> str:
    """Return the form of the entries that are not empty, or raise if they have several."""
    first_of_form: dict[str, int] = {}
    for index, entry in enumerate(entries):
        if len(entry.items):
            first_of_form.setdefault(entry.form, index)
    form, *others = first_of_form or [_LIST]
    if others:
        raise NoListError(first_of_form[form], f"{form}, while another has {others[0]}. Use one form for all")
    return form


def _is_sequence(given: Any) -> bool:
    is_scalar = isinstance(given, str | bytes) or getattr(given, "ndim", 1) == 0
    return hasattr(given, "__len__") and not is_scalar and not hasattr(given, "columns")


def _is_half_of_pair(given: Any) -> bool:
    # Two tuples are more likely two items, each with its score.
    return _is_sequence(given) and not isinstance(given, tuple)


def _as_list(given: Any) -> list[Any]:
    if isinstance(given, list):
        return given
    return list(given.tolist() if hasattr(given, "tolist") else given)
