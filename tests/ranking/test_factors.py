import numpy as np
import pandas as pd
import polars as pl
import pytest

from eval_core.errors import InputError
from eval_core.ranking.factors import Factors


def factors(**changes):
    fields = {"user_ids": [1, 2], "user_factors": np.eye(2), "item_ids": ["a", "b"]}
    return Factors(**fields | {"item_factors": np.eye(2)} | changes)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (range(2), [0, 1]),
        (np.array([7, 42], dtype=">u2"), [7, 42]),
        (np.array([7.0, 42.0]), [7, 42]),
        (np.array(["007", "é"]), ["007", "é"]),
        (np.array([b"007", "é".encode()]), ["007", "é"]),
        (np.array([42, "007"], dtype=object), ["42", "007"]),
        ([2**64 + 1, -1], [str(2**64 + 1), "-1"]),
        (pl.Series(["x", "y"], dtype=pl.Categorical), ["x", "y"]),
        (pl.Series([7.0, 42.0]), [7, 42]),
        (pd.Series(["x", "y"], dtype="category"), ["x", "y"]),
        (pd.Index([7, 42], dtype="Int64"), [7, 42]),
    ],
)
def test_ids_become_integers_or_text(given, expected):
    ids = factors(user_ids=given).user_ids
    assert ids.to_list() == expected
    assert ids.dtype.is_integer() or ids.dtype == pl.String


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_matrices_are_not_copied(dtype):
    matrix = np.eye(2, dtype=dtype)
    assert factors(item_factors=matrix).item_factors is matrix


@pytest.mark.parametrize("value", [np.float16(0.1), np.int8(-7), np.int32(2**24 + 1)])
def test_other_numbers_keep_their_value(value):
    assert factors(item_factors=np.full((2, 2), value)).item_factors.tolist() == [[value.item()] * 2] * 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"user_ids": [42, "42"]}, "user_ids holds '42' more than once"),
        ({"user_ids": []}, "user_ids is empty"),
        ({"user_ids": [1, None]}, r"user_ids\[1\] is missing"),
        ({"user_ids": pd.Series(["a", None])}, r"user_ids\[1\] is missing"),
        ({"user_ids": [1.5, 2]}, r"user_ids\[0\].*whole number"),
        ({"user_ids": np.array([1, 2**25], dtype=np.float32)}, r"user_ids\[1\].*exact"),
        ({"user_ids": np.eye(2)}, "flat list"),
        ({"item_factors": np.eye(3)}, r"shape \(3, 3\), but item_ids calls for \(2, factors\)"),
        ({"item_factors": np.ones((2, 3))}, "2 columns and item_factors has 3"),
        ({"item_factors": [[1], [1, 2]]}, "not an array of numbers"),
        ({"item_factors": np.eye(2) * 1j}, "complex128"),
        ({"item_factors": [[1, 2], [np.nan, 3]]}, "item_factors holds nan for id 'b'"),
        ({"user_factors": [[1, -np.inf], [2, 3]]}, "user_factors holds -inf for id 1"),
        ({"user_factors": [[1, 2], [3, 1e200]]}, "for id 2.*overflow"),
        ({"item_bias": [0, np.inf]}, "item_bias holds inf for id 'b'"),
        ({"item_bias": [0]}, r"calls for \(2,\)"),
    ],
)
def test_refusals_name_the_cause(changes, message):
    with pytest.raises(InputError, match=message):
        factors(**changes)
