"""The id rule, on columns whose right reading is written out by hand."""

from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from eval_core.common.clean_ids import clean_ids, id_series, read_ids


@pytest.mark.parametrize(
    ("cells", "ids"),
    [
        (["a", "\\N", "NULL", "(not set)", "", None, "NaN"], ["a", None, None, None, None, None, None]),
        (["US", "NA", "None", "nan", "NULL"], ["US", "NA", "None", "nan", None]),
        (["u1", "NA", "None", "nan"], ["u1", None, None, None]),
        (["7", "42.0", "None", "-1.0"], [7, 42, None, None]),
        (["007", "42.0", "NA"], ["007", "42", None]),
        (["x", "42.0", "-1", "-1.05"], ["x", "42.0", None, "-1.05"]),
        (["3", "-1", "-2", "NA"], [3, -1, -2, None]),
        ([3, -1, 0], [3, None, 0]),
        ([3, -1, -2], [3, -1, -2]),
        ([-1, -1], [None, None]),
        ([3.0, -1.0, float("nan"), 1.5], [3, None, None, None]),
        ([Decimal("3.00"), Decimal("-1.00")], [3, None]),
        ([b"a", b"\\N"], ["a", None]),
        ([2**70, -1], [str(2**70), None]),
        ([True, False], [None, None]),
    ],
)
def test_ids_and_markers(cells, ids):
    assert clean_ids(pl.Series(cells, strict=False)).to_list() == ids


@pytest.mark.parametrize(
    ("cells", "missing_ids", "ids"),
    [
        (["a1", "NULL", "-1", ""], [], ["a1", "NULL", "-1", None]),
        (["US", "NA", "NULL"], ["NA"], ["US", None, "NULL"]),
        (["5", "0.0", "-1"], [0], [5, None, -1]),
        ([5, 0, -1, -2], ["0", -1, "guest"], [5, None, None, -2]),
        ([5, -1], [], [5, -1]),
        ([7, 8], ["007"], [7, 8]),
        (pl.Series([2**64 - 1, 0], dtype=pl.UInt64), [-1, 0], [2**64 - 1, None]),
        (pl.Series([255, 0], dtype=pl.UInt8), [-1, 999], [255, 0]),
    ],
)
def test_the_setting_replaces_the_usual_markers(cells, missing_ids, ids):
    assert clean_ids(pl.Series(cells), missing_ids).to_list() == ids


def test_markers_are_counted_wherever_they_stand():
    rows = pl.LazyFrame({"user": ["u1"] * 500 + ["\\N", "nan", "\\N", ""], "item": [1] * 501 + [-1] * 3})
    assert read_ids(rows, "user").markers == {"\\N": 2, "nan": 1}
    assert read_ids(rows, "item").markers == {"-1": 3}


def test_a_column_and_its_distinct_values_give_the_same_ids():
    random = np.random.default_rng(0)
    spellings = ["1", "2.0", "007", "-1", "-5", "NA", "None", "NULL", "word", "u1", ""]
    for _ in range(25):
        distinct = pl.Series(random.choice(spellings, 3, replace=False))
        rows = np.sort(np.append(random.integers(0, 3, 300), [0, 1, 2]))
        assert clean_ids(distinct[rows]).to_list() == clean_ids(distinct)[rows].to_list()


def test_objects_keep_their_digits():
    cells = np.array([2**60 + 1, np.int32(4), float("nan"), None, [1]], dtype=object)
    assert clean_ids(id_series(cells)).to_list() == [2**60 + 1, 4, None, None, None]
