"""Inputs whose keys or columns could be taken for something else."""

import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array

from eval_core import Input, InputError, Split, evaluate

TRUTH = {"a": ["x", "y"], "b": ["z"]}
BY_REQUEST = pl.DataFrame({"request_id": range(6), "user_id": [0, 0, 1, 1, 2, 2], "item_id": list("abcdef")})


def test_a_dictionary_is_read_by_the_only_role_that_its_keys_fit():
    named = BY_REQUEST.with_columns(request_id=pl.format("r{}", "request_id"))
    perfect = {request: [item] for request, _, item in named.rows()}
    assert evaluate(perfect, named, ["recall@1"])["recall@1"] == 1
    assert evaluate({0: ["a"], 1: ["c"], 2: ["e"]}, named, ["recall@1"])["recall@1"] == 0.5
    with pytest.raises(InputError, match="could be lists by request or lists by user"):
        evaluate({request: [item] for request, _, item in BY_REQUEST.rows()}, BY_REQUEST)


def test_only_a_query_id_stands_for_users_on_the_other_side():
    lists, truth = BY_REQUEST.drop("user_id").with_columns(rank=1), BY_REQUEST.drop("request_id")
    with pytest.raises(InputError, match="has no request column"):
        evaluate(lists, truth)
    with pytest.raises(InputError, match="has no user column"):
        evaluate(truth.with_columns(score=1.0), lists.drop("rank"))
    assert evaluate(lists.rename({"request_id": "qid"}), truth, ["hit_rate@1"])["hit_rate@1"] == 1 / 3


def test_a_served_rank_beside_labels_is_not_taken_for_the_model():
    table = pl.DataFrame(
        {"qid": [1, 1, 2, 2], "rank": [1, 2] * 2, "label": [1, 0] * 2, "score": [0.1, 0.9] * 2}
    )
    with pytest.raises(InputError, match="different orders"):
        evaluate(table, metrics=["auc"])
    assert evaluate(table, metrics=["auc"], columns={"score": "score"})["auc"] == 0


def test_lists_with_an_unknown_user_column_are_not_one_list_for_everyone():
    lists = pl.DataFrame({"shopper": ["b", "b", "a"], "item_id": ["x", "y", "z"], "score": [0.3, 0.2, 0.1]})
    with pytest.raises(InputError, match="'shopper' may say whose list each row is in"):
        evaluate(lists, TRUTH)
    assert evaluate(Input(lists, columns={"user": "shopper"}), TRUTH, ["recall@2"])["recall@2"] == 0
    assert evaluate(Input(lists, columns={"user": ""}), TRUTH, ["recall@2"])["recall@2"] == 0.5


def test_a_series_of_lists_is_a_dictionary():
    lists = pd.DataFrame({"u": ["a", "b"], "i": ["x", "z"]}).groupby("u")["i"].apply(list)
    assert evaluate(lists, TRUTH, ["recall@1"])["recall@1"] == 0.75
    with pytest.raises(InputError, match=r"dict\(pairs\)"):
        evaluate({"a": [("x", 0.9)]}, TRUTH)


def test_a_sparse_truth_has_an_item_for_each_column():
    truth = csr_array([[1, 0, 0, 0], [0, 1, 0, 0]])
    assert evaluate({0: [0], 1: [3]}, truth, ["coverage@1"])["coverage@1"] == 0.5
    with pytest.raises(InputError, match="Transpose"):
        Split(truth, seen=truth.T)


def test_attributes_are_found_however_they_are_spelled():
    items = pl.DataFrame({"item_id": list("xyz"), "Unit Price": [1, 3, 2]})
    assert evaluate({"a": ["x"], "b": ["x"]}, TRUTH, ["recall(weight=Unit Price)@1"], items=items).summary[
        "value"
    ].item() == pytest.approx(0.125)


def test_what_has_no_meaning_is_refused():
    with pytest.raises(InputError, match="comes from the history"):
        evaluate(TRUTH, TRUTH, ["novelty@2"])
    with pytest.raises(InputError, match="higher is better"):
        Split(TRUTH, catalogue=list("xyzw")).diff(TRUTH, {"a": ["y"]}, "mean_rank")


def test_a_reranker_may_answer_with_items_scores_or_a_frame():
    shown = pl.DataFrame(
        {"user_id": [1, 1, 2, 2], "request_id": 7, "item_id": [30, 20] * 2, "grade": [0, 1, 1, 0]}
    )
    best = {1: [20, 30], 2: [30, 20]}
    answers = [
        lambda requests: [best[user] for user in requests["user_id"]],
        lambda requests: [list(map(str, best[user])) for user in requests["user_id"]],
        lambda requests: shown.lazy().rename({"grade": "score"}),
        lambda requests: [
            [float(item == best[user][0]) for item in items]
            for user, items in requests["user_id", "candidates"].rows()
        ],
    ]
    assert [evaluate(answer, shown, ["mrr@2"], candidates="shown")["mrr@2"] for answer in answers] == [1] * 4


def test_a_function_with_an_optional_second_argument_of_items_scores_pairs():
    def score(user_ids, item_ids=None):
        return [[float(item in TRUTH[user]) for item in item_ids] for user in user_ids]

    assert evaluate(score, TRUTH, ["ndcg@2"], catalogue=list("xyzw"))["ndcg@2"] == 1


def test_genres_in_one_cell_are_a_list_and_only_relevant_items_need_a_sound_weight():
    items = pl.DataFrame({"item_id": list("xyzw"), "genres": ["a|b", "b", "c", "c"], "price": [1, 3, 1, -9]})
    result = evaluate(
        {"a": ["x", "y"]}, TRUTH, ["diversity(by=genres)@2", "recall(weight=price)@1"], items=items
    )
    assert result.summary["value"].to_list() == [0.5, 0.125]
