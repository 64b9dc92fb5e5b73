"""The quick sorts and look-ups, against Python's own."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eval_core.common.arrays import distinct, order_within
from eval_core.common.ids import Vocabulary
from eval_core.ranking.pairs import Pairs

pytestmark = pytest.mark.usefixtures("both_ways")

near_one = st.integers(-3, 3).map(lambda steps: 1 + steps * 2.0**-52)
KEYS = {
    np.float64: st.floats(allow_nan=False) | near_one,
    np.float32: st.floats(allow_nan=False, width=32),
    np.int64: st.integers(-(2**63), 2**63 - 1) | st.integers(0, 3),
    np.uint64: st.integers(0, 2**64 - 1) | st.integers(0, 3),
    np.int8: st.integers(-128, 127),
}


@given(st.data(), st.sampled_from(list(KEYS)))
def test_order_within_sorts_at_full_precision(data, dtype):
    rows = data.draw(st.lists(st.tuples(st.integers(0, 2), KEYS[dtype]), max_size=30))
    order = order_within(np.array([row[0] for row in rows], int), np.array([row[1] for row in rows], dtype))
    assert order.tolist() == sorted(range(len(rows)), key=rows.__getitem__)


@given(st.lists(st.tuples(*[st.sampled_from([0, 1, 2**24])] * 4), min_size=1))
def test_distinct_tells_rows_apart_however_wide(rows):
    chosen, which = distinct(*np.array(rows).T)
    assert [rows[chosen[number]] for number in which] == rows
    assert len(chosen) == len(set(rows))


numbers = st.integers(-5, 5) | st.integers(-(2**63), 2**63 - 1)
id_lists = st.lists(numbers, unique=True) | st.lists(st.text("01-+ a", max_size=3), unique=True)


@given(id_lists, id_lists)
def test_ids_match_as_text(known, asked):
    asked += known[:2] if type(known[:1] and known[0]) is type(asked[:1] and asked[0]) else []
    codes = {str(id_): code for code, id_ in enumerate(known)}
    assert Vocabulary(pl.Series(known)).encode(pl.Series(asked)).tolist() == [
        codes.get(str(id_), -1) for id_ in asked
    ]


def test_many_ids_that_share_slots():
    ids = pl.Series(np.random.default_rng(0).integers(0, 2**62, 50_000))
    for column in (ids, ids.cast(str)):
        assert Vocabulary(column[:40_000]).encode(column).tolist() == [*range(40_000), *[-1] * 10_000]


@given(st.integers(0, 1000))
def test_pairs_are_found_however_crowded(seed):
    random = np.random.default_rng(seed)
    stored = sorted(
        {(user, item) for user in range(3) for item in random.integers(0, 900, random.choice([0, 5, 400]))}
    )
    user, item = random.integers(0, 3, 500), random.integers(-1, 900, 500)
    rows, found = Pairs(*np.array(stored, dtype=np.int32).reshape(-1, 2).T, 3).find(user, item)
    place = {pair: number for number, pair in enumerate(stored)}
    expected = {row: place[pair] for row, pair in enumerate(zip(user, item, strict=True)) if pair in place}
    assert dict(zip(rows, found, strict=True)) == expected
