"""Python objects as polars frames: pandas and Arrow frames, dictionaries and matrices."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.util import find_spec
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from eval_core.common.arrays import Numbers
from eval_core.common.spelling import normalised_name
from eval_core.common.tensors import without_tensors
from eval_core.errors import InputError, first_line
from eval_core.readers.column_names import DICTIONARY_KEY, USUAL_NAMES
from eval_core.readers.tables.layouts import Kind
from eval_core.readers.tables.python_lists import NoListError, flat_lists, series_of

ColumnChooser = Callable[[list[str]], list[str]]

# What the values of `{user: {item: value}}` are. Those of a history are not used.
_ROLE_OF_VALUES: dict[Kind, str | None] = {"lists": "score", "relevance": "grade", "pairs": None}
_OF_MATRICES: tuple[Kind, ...] = ("relevance", "pairs")
_ADVICE_FOR_MATRIX: dict[Kind, str] = {
    "lists": " For a matrix of item ids, pass TopK(user_ids, item_ids).",
    **dict.fromkeys(
        _OF_MATRICES,
        " If the matrix has a column per item, pass it as a sparse matrix. For rows of item ids, pass "
        "dict(zip(user_ids, rows)).",
    ),
}


def as_frame(given: Any, kind: Kind, name: str, needed: ColumnChooser) -> pl.DataFrame | pl.LazyFrame:
    """Convert an input that is no path. `needed` picks the pandas columns that are worth converting."""
    if isinstance(given, pl.DataFrame | pl.LazyFrame):
        return given
    if hasattr(given, "iloc") and hasattr(given, "columns"):
        return _from_pandas(given, name, needed)
    if hasattr(given, "iloc"):  # a pandas Series of lists, as `groupby` gives
        given = given.to_dict()
    if hasattr(given, "__arrow_c_stream__"):
        return pl.DataFrame(given)
    if kind in _OF_MATRICES and (matrix := as_sparse(given)) is not None:
        return _from_sparse(matrix, kind)
    if isinstance(given, Mapping) and _holds_columns(given):
        return pl.DataFrame({name: without_tensors(cells) for name, cells in given.items()}, strict=False)
    if isinstance(given, Mapping) and kind in _ROLE_OF_VALUES:
        return _from_dictionary(given, kind, name)
    for_matrix = _ADVICE_FOR_MATRIX.get(kind, "")
    raise InputError(
        f"{name}: a {type(given).__name__} is not a table. "
        f"Pass a path, or a polars, pandas or Arrow frame.{for_matrix}"
    )


def as_sparse(given: Any) -> Any:
    """Return a matrix with a row per user and a column per item as SciPy's, and None for anything else."""
    given = without_tensors(given, keep_sparse=True)
    if isinstance(given, np.ndarray) and _holds_grades(given):
        from scipy.sparse import coo_array  # slow to import

        return coo_array(given.astype(np.float32) if given.dtype == np.float16 else given)
    return given if hasattr(given, "tocoo") else None


def _holds_grades(array: Numbers) -> bool:
    """Tell a dense matrix of grades from rows of ids: it holds only 0 and 1, or floats that are mostly 0."""
    if array.ndim != 2 or array.dtype.kind not in "fiub":
        return False
    filled = np.count_nonzero(array)
    is_mostly_zero = array.dtype.kind == "f" and filled < array.size / 2
    return bool(is_mostly_zero or filled == np.count_nonzero(array == 1))


def _holds_columns(dictionary: Mapping[Any, Any]) -> bool:
    """Tell `{"user_id": [...], "item_id": [...]}` from a dictionary whose keys are users."""
    return (
        sum(isinstance(key, str) and normalised_name(key) in USUAL_NAMES for key in islice(dictionary, 100))
        > 1
    )


def _from_dictionary(dictionary: Mapping[Any, Any], kind: Kind, name: str) -> pl.DataFrame:
    try:
        lists = flat_lists(dictionary.values(), needs_order=kind == "lists")
        users = series_of(dictionary).to_frame(DICTIONARY_KEY)
    except NoListError as error:
        raise InputError(f"{name}: user {list(dictionary)[error.index]} has {error}.") from None
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"{name}: its lists cannot be read ({first_line(error)}). Give ids as integers or text."
        ) from error
    if lists.is_ordered:
        _refuse_second_list(users.to_series(), name)
    return lists.rows(users, _ROLE_OF_VALUES[kind])


def _refuse_second_list(users: pl.Series, name: str) -> None:
    """Raise if two keys are one user. A dictionary tells tensors apart by identity, and not by value."""
    repeated = users.filter(users.is_duplicated()).drop_nulls()
    if len(repeated):
        raise InputError(f"{name}: user {repeated[0]} is under more than one key. Give each user one list.")


def _from_sparse(matrix: Any, kind: Kind) -> pl.DataFrame:
    """Return a matrix's cells, with the row as the user and the column as the item. A stored zero is no cell."""
    cells = matrix.tocoo(copy=True)
    cells.sum_duplicates()
    frame = pl.DataFrame({"user_id": cells.row, "item_id": cells.col, "grade": cells.data})
    frame = frame.filter(pl.col("grade").cast(pl.Float64) != 0)
    return frame if kind == "relevance" else frame.drop("grade")


def _from_pandas(frame: Any, name: str, needed: ColumnChooser) -> pl.DataFrame:
    named_levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    if named_levels:
        frame = frame.reset_index(named_levels)
    labels = [str(label) for label in frame.columns]
    if len(set(labels)) < len(labels):
        raise InputError(f"{name}: two columns have the same name. Rename or drop one.")
    wanted = needed(labels)
    return pl.DataFrame(
        {label: _series(frame.iloc[:, index]) for index, label in enumerate(labels) if label in wanted}
    )


def _series(column: Any) -> pl.Series:
    """Convert a pandas column. One of arbitrary objects becomes their text, so that it stops nothing if unused."""
    if column.dtype.kind in "iufb" and not hasattr(column.dtype, "na_value"):
        return pl.Series(column.to_numpy())
    faults = (TypeError, ValueError, OverflowError, NotImplementedError, pl.exceptions.PolarsError)
    if find_spec("pyarrow"):
        # Arrow refuses a column of objects that mixes numbers and text.
        with suppress(*faults):
            return pl.Series(pl.from_pandas(column))
    cells = without_tensors(column.astype(object).where(column.notna(), None).tolist())
    with suppress(*faults):
        series = pl.Series(cells, strict=False)
        if series.dtype != pl.Object:
            return series
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
