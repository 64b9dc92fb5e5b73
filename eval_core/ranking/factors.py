"""A model given as vectors: the score of a pair is their dot product, plus the item's bias."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from eval_core.common.arrays import Numbers
from eval_core.common.clean_ids import clean_ids, id_series
from eval_core.common.plurals import counted
from eval_core.common.tensors import without_tensors
from eval_core.errors import InputError

# Sums of products of numbers up to this size stay finite in float64.
_LARGEST = 1e150


@dataclass(frozen=True, eq=False, init=False)
class Factors:
    """A model given as vectors. An item's score for a user is the dot product of their vectors, plus any item bias.

    Ids are lists, arrays or series of whole numbers or text, and row i of a matrix belongs to id i. Contiguous
    float32 and float64 matrices are not copied. Each argument is kept as an attribute of the same name.

    Args:
        user_ids: The id of each user. Without users, items are ranked by the summed vectors of a request's seed items.
        user_factors: A matrix with a row per user.
        item_ids: The id of each item.
        item_factors: A matrix with a row per item, and as many columns as `user_factors`.
        item_bias: A number for each item, which is added to its scores.

    Raises:
        InputError: The shapes do not fit, an id is missing or repeated, or a number is not finite or is beyond ±1e150.

    >>> Factors(["ann"], [[1.0, 2.0]], [7.0, 8.0], [[1, 0], [0, 1]]).item_ids.to_list()
    [7, 8]
    """

    user_ids: pl.Series
    user_factors: Numbers
    item_ids: pl.Series
    item_factors: Numbers
    item_bias: Numbers | None

    def __init__(
        self,
        user_ids: Any = None,
        user_factors: Any = None,
        item_ids: Any = None,
        item_factors: Any = None,
        item_bias: Any = None,
    ) -> None:
        items = distinct_ids("item_ids", item_ids)
        vectors = _numbers("item_factors", item_factors, items, dimensions=2)
        has_users = user_ids is not None or user_factors is not None
        users = distinct_ids("user_ids", user_ids) if has_users else items.clear()
        vars(self).update(
            user_ids=users,
            user_factors=_numbers("user_factors", user_factors, users, dimensions=2)
            if has_users
            else vectors[:0],
            item_ids=items,
            item_factors=vectors,
            item_bias=None if item_bias is None else _numbers("item_bias", item_bias, items, dimensions=1),
        )
        if self.user_factors.shape[1] != self.item_factors.shape[1]:
            raise InputError(
                f"user_factors has {counted(self.user_factors.shape[1], 'column')} and item_factors has "
                f"{self.item_factors.shape[1]}. Take both from the same model, and pass a bias as item_bias."
            )


def distinct_ids(name: str, given: Any) -> pl.Series:
    """Return an id for each row of a matrix."""
    if not isinstance(given, pl.Series):
        given = without_tensors(given)
        # Left to itself, NumPy would round a list's large integers and spell its NaN as text.
        array = np.asarray(given, dtype=None if hasattr(given, "dtype") else object)
        if array.ndim != 1:
            raise InputError(f"{name} is not a flat list or array. Give the ids in the order of the rows.")
        given = id_series(array)
    # A model that was trained on a log with markers has a row for one, which is then just an unknown id.
    ids = clean_ids(given, missing_ids=()).alias(name)
    if given.dtype == pl.String:  # A model that is saved again keeps the type of its ids.
        ids = ids.cast(pl.String)
    if ids.is_empty():
        raise InputError(f"{name} is empty. Give one id per row.")
    if ids.has_nulls():
        raise InputError(
            f"{name}[{ids.is_null().arg_max()}] is missing, or is neither text nor an exact whole number. "
            "Give ids as integers or strings."
        )
    if ids.n_unique() < len(ids):
        raise InputError(
            f"{name} holds {ids.filter(ids.is_duplicated())[0]!r} more than once. Keep one row per id."
        )
    return ids


def _numbers(name: str, given: Any, ids: pl.Series, dimensions: int) -> Numbers:
    """Return the values as the narrowest of float32 and float64 that holds them, with one row per id."""
    given = without_tensors(given)
    try:
        array = np.asarray(given)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name} is not an array of numbers ({error}). Pass a NumPy array.") from error
    if array.dtype.kind not in "fiub":
        raise InputError(f"{name} holds {array.dtype} values. Pass a dense array of real numbers.")
    if array.ndim != dimensions or len(array) != len(ids) or not array.size:
        wanted = f"({len(ids)}, factors)" if dimensions == 2 else f"({len(ids)},)"
        raise InputError(
            f"{name} has shape {array.shape}, but {ids.name} calls for {wanted}. Give one row per id."
        )
    array = np.ascontiguousarray(array, np.float32 if np.can_cast(array.dtype, np.float32) else np.float64)
    _refuse_unusable(name, array, ids)
    return array


def _refuse_unusable(name: str, array: Numbers, ids: pl.Series) -> None:
    # Both searches stop at the first NaN, and neither allocates.
    for position in (int(array.argmax()), int(array.argmin())):
        value = float(array.flat[position])
        if not abs(value) <= _LARGEST:
            cause = "so large that scores would overflow" if np.isfinite(value) else "not a finite number"
            raise InputError(
                f"{name} holds {value} for id {ids[position // (array.size // len(ids))]!r}, which is "
                f"{cause}. Training has probably diverged: retrain, or leave that id out."
            )
