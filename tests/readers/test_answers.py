"""Lists that Python code holds or returns."""

import pickle

import numpy as np
import pandas as pd
import pytest

from eval_core import InputError, Split, TopK, evaluate
from eval_core.engine.answers import KEPT_SCORES

ITEMS = np.arange(KEPT_SCORES + 5)


def reciprocal_rank(relevant, scores):
    split = Split({"k": [relevant]}, catalogue=ITEMS)
    return split.evaluate(lambda requests: (ITEMS, [scores]), ["mrr"])["mrr"]


def test_of_scores_for_shared_items_the_best_thousand_are_kept():
    falling = -ITEMS.astype(float)
    assert reciprocal_rank(999, falling) == 1 / 1000
    assert reciprocal_rank(1000, falling) == 0


def test_a_tie_across_the_cut_is_left_out_whole():
    scores = -ITEMS.astype(float)
    scores[998:1001] = -998
    assert [reciprocal_rank(item, scores) for item in (997, 998, 1000)] == [1 / 998, 0, 0]


def test_a_nan_beyond_the_cut_is_still_refused():
    with pytest.raises(InputError, match="NaN"):
        reciprocal_rank(0, np.append(-ITEMS[:-1], np.nan))


def test_an_answers_scores_need_not_be_sorted():
    split = Split({"k": ["q"]})
    assert split.evaluate(lambda requests: ([["p", "q", "r"]], [[0.5, 0.9, 0.1]]), ["mrr"])["mrr"] == 1


@pytest.mark.parametrize(
    ("series", "expected"),
    [
        (pd.DataFrame({"item_id": [4, 4, 4, 2, 2, 3]})["item_id"].value_counts(), 1 / 3),
        (pd.Series([2, 3], index=[40, 17], name="item_id"), 1 / 2),
        (pd.Series([2, 3]), 1 / 2),
        (pd.Series([0.5, 1.5], index=[2, 3]), 1),
    ],
)
def test_a_series_holds_items_or_their_scores(series, expected):
    assert evaluate({"k": series}, {"k": [3]}, ["mrr"])["mrr"] == pytest.approx(expected)


def test_a_series_that_could_hold_either_is_refused():
    with pytest.raises(InputError, match=r"tolist\(\) for items, or its .to_dict\(\) for scores"):
        evaluate({"k": pd.Series([2, 3], index=[3, 7])}, {"k": [3]})


def test_a_matrix_in_rising_order_is_told_both_remedies():
    with pytest.raises(InputError, match=r"slot \[1, 2\]: its score is above .* sort each row.* negate them"):
        TopK([7, 8], [[1, 2, 3], [1, -1, 3]], [[3, 2, 1], [1, 0, 2]])


def test_a_padded_matrix_can_be_sent_to_another_process():
    matrix = pickle.loads(pickle.dumps(TopK(["k"], [[-1, 3]])))
    assert evaluate(matrix, {"k": [3]}, ["mrr"])["mrr"] == 0.5


def test_a_result_says_how_its_own_inputs_were_read_and_no_others():
    split = Split({"k": ["p"]})
    assert "item=sku" in split.evaluate(pd.DataFrame({"user": ["k"], "sku": "p", "rank": 1})).readings["recs"]
    assert "sku" not in str(split.evaluate(lambda requests: [["p"]]).readings)
