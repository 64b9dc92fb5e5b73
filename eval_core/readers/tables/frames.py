"""Python objects as polars frames: pandas and Arrow frames, dictionaries and sparse matrices."""

from collections.abc import Callable, Iterable, Mapping, Set
from contextlib import suppress
from importlib.util import find_spec
from itertools import chain, islice
from typing import Any

import polars as pl

from eval_core.common.spelling import plain
from eval_core.errors import InputError
from eval_core.readers.names import DICTIONARY_KEY, USUAL_NAMES
from eval_core.readers.tables.kinds import Kind

Chooser = Callable[[list[str]], list[str]]

# What the values of `{user: {item: value}}` are. Those of a history are not used.
_VALUES: dict[Kind, str | None] = {"lists": "score", "relevance": "grade", "pairs": None}


def as_frame(source: Any, kind: Kind, name: str, needed: Chooser) -> pl.DataFrame | pl.LazyFrame:
    """Convert a source that is no path. `needed` picks the pandas columns that are worth converting."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return _from_pandas(source, name, needed)
    if hasattr(source, "iloc"):  # a pandas Series of lists, as `groupby` gives
        source = source.to_dict()
    if hasattr(source, "__arrow_c_stream__"):
        return pl.DataFrame(source)
    if hasattr(source, "tocoo") and kind in ("relevance", "pairs"):
        return _from_sparse(source, kind)
    if isinstance(source, Mapping) and _holds_columns(source):
        return pl.DataFrame(dict(source), strict=False)
    if isinstance(source, Mapping) and kind in _VALUES:
        return _from_dictionary(source, kind, name)
    raise InputError(
        f"{name}: a {type(source).__name__} is not a table. Pass a path, or a polars, pandas or Arrow frame."
        + " For a matrix of item ids, pass TopK(user_ids, item_ids)." * (kind == "lists")
    )


def _holds_columns(source: Mapping[Any, Any]) -> bool:
    """Tell `{"user_id": [...], "item_id": [...]}` from a dictionary whose keys are users."""
    return sum(isinstance(key, str) and plain(key) in USUAL_NAMES for key in islice(source, 100)) > 1


def _from_dictionary(source: Mapping[Any, Any], kind: Kind, name: str) -> pl.DataFrame:
    has_values = any(isinstance(items, Mapping) and items for items in source.values())
    for user, items in source.items():
        if isinstance(items, str | bytes) or not hasattr(items, "__len__"):
            raise InputError(f"{name}: user {user} has {items!r}. Give each user a list or a dictionary.")
        if has_values and len(items) and not isinstance(items, Mapping):
            raise InputError(f"{name}: user {user} has a list, and others a dictionary. Use one form.")
        if isinstance(items, list | tuple) and items and isinstance(items[0], list | tuple):
            raise InputError(
                f"{name}: user {user} has {items[0]!r} for an item. For pairs of item and value, pass dict(pairs)."
            )
        if kind == "lists" and isinstance(items, Set):
            raise InputError(f"{name}: user {user} has a set, which has no order. Give a list, best first.")
    lengths = pl.Series([len(items) for items in source.values()], dtype=pl.Int64)
    frame = (
        pl.DataFrame({DICTIONARY_KEY: _values(source), "rank": pl.int_ranges(1, lengths + 1, eager=True)})
        .filter(lengths > 0)
        .explode("rank")
        .with_columns(item_id=_values(chain.from_iterable(source.values())))
    )
    if has_values and (role := _VALUES[kind]):
        values = _values(value for items in source.values() if len(items) for value in items.values())
        return frame.drop("rank").with_columns(values.alias(role))
    return frame if kind == "lists" else frame.drop("rank")


def _values(cells: Iterable[Any]) -> pl.Series:
    return pl.Series([cell.item() if hasattr(cell, "item") else cell for cell in cells], strict=False)


def _from_sparse(matrix: Any, kind: Kind) -> pl.DataFrame:
    """A row is a user id and a column an item id. A stored zero is as good as none."""
    cells = matrix.tocoo(copy=True)
    cells.sum_duplicates()
    frame = pl.DataFrame({"user_id": cells.row, "item_id": cells.col, "grade": cells.data})
    frame = frame.filter(pl.col("grade").cast(pl.Float64) != 0)
    return frame if kind == "relevance" else frame.drop("grade")


def _from_pandas(frame: Any, name: str, needed: Chooser) -> pl.DataFrame:
    if levels := [level for level in frame.index.names if level is not None and level not in frame.columns]:
        frame = frame.reset_index(levels)
    names = [str(label) for label in frame.columns]
    if len(set(names)) < len(names):
        raise InputError(f"{name}: two columns have the same name. Rename or drop one.")
    # Numbers cost nothing to convert, and one of them may be a rival to the score or the grade.
    wanted = {
        *needed(names),
        *(name for name, dtype in zip(names, frame.dtypes, strict=True) if dtype.kind in "iufb"),
    }
    return pl.DataFrame({name: _series(frame.iloc[:, at]) for at, name in enumerate(names) if name in wanted})


def _series(column: Any) -> pl.Series:
    if column.dtype.kind in "iufb" and not hasattr(column.dtype, "na_value"):
        return pl.Series(column.to_numpy())
    if find_spec("pyarrow"):
        # Arrow refuses a column of objects that mixes numbers and text.
        with suppress(TypeError, ValueError, OverflowError, NotImplementedError):
            return pl.Series(pl.from_pandas(column))
    return pl.Series(column.astype(object).where(column.notna(), None).tolist(), strict=False)
