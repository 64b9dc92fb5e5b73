"""A truth by seed item, and what is made of the items' attributes."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss

from eval_core import Factors, Split, TopK, evaluate


@pytest.mark.parametrize("seed", range(5))
def test_an_item_to_item_truth_agrees_with_brute_force_in_every_form(seed):
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(12, 3))
    scores = vectors @ vectors.T
    pairs = random.integers(0, 12, (30, 2))
    order = np.argsort(-scores, axis=1)
    reciprocal_ranks = {}
    for seed_item, item in pairs[pairs[:, 0] != pairs[:, 1]]:
        rank = [other for other in order[seed_item] if other != seed_item].index(item) + 1
        reciprocal_ranks[seed_item] = max(reciprocal_ranks.get(seed_item, 0), 1 / rank)

    # The history's users have the ids of seeds, and must not be taken for them.
    truth = pl.DataFrame(pairs, ["seed_item_id", "item_id"], orient="row")
    split = Split(truth, catalogue=range(12), seen={user: [0, 1, 2] for user in range(12)})
    rows = [(row, column, scores[row, column]) for row in range(12) for column in range(12)]
    models = {
        "table": pl.DataFrame(rows, ["seed_item_id", "item_id", "score"], orient="row"),
        "dictionary": dict(enumerate(order.tolist())),
        "matrix": TopK(seed_item_ids=range(12), item_ids=order),
        "factors": Factors(item_ids=range(12), item_factors=vectors),
        "function": lambda requests: order[requests["seed_item_id"].to_numpy()],
    }
    comparison = split.compare(models, ["mrr"], baselines=True)
    for name in models:
        assert comparison[name]["mrr"] == pytest.approx(np.mean(list(reciprocal_ranks.values()))), name
    assert split.counts["users"] == len(reciprocal_ranks)
    assert evaluate(models["table"], split.truth, ["mrr"])["mrr"] == pytest.approx(comparison["table"]["mrr"])


@pytest.mark.parametrize(
    "categories", [["Kitchen", "kitchen ", "Garden"], ["Kitchen|x", "X|KITCHEN", "Garden"]]
)
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_a_category_is_one_whatever_its_case(categories, dtype):
    items = pl.DataFrame({"item_id": list("abc"), "category": pl.Series(categories, dtype=dtype)})
    metric = "diversity(by=category)@3"
    # Of three pairs, one shares its categories.
    assert evaluate({"u": list("abc")}, {"u": ["a"]}, [metric], items=items)[metric] == pytest.approx(2 / 3)


def test_relevant_items_without_a_price_are_counted():
    items = pl.DataFrame({"item_id": list("abc"), "price": [3, 1, None]})
    metric = "recall(weight=price)@2"
    result = evaluate({"u": ["a", "c"]}, {"u": list("abcd")}, [metric], items=items)
    assert (result[metric], result.counts["items_without_weight"]) == (0.75, 2)
    assert "weigh 0" in repr(result)


def test_labels_are_rates_unless_one_is_above_1():
    scored = pl.DataFrame({"qid": [1, 1, 2, 2], "label": [0.5, 0, 1, 0.25], "score": [0.6, 0.2, 0.7, 0.4]})
    chances = [*scored["score"]] * 2
    weights = [*scored["label"], *(1 - scored["label"])]
    expected = log_loss([1] * 4 + [0] * 4, chances, sample_weight=weights)
    assert evaluate(scored, metrics=["log_loss"])["log_loss"] == pytest.approx(expected)
    revenue = scored.with_columns(pl.col("label") * 2)
    assert evaluate(revenue, metrics=["calibration"], batch_users=1)["calibration"] == pytest.approx(1.9 / 3)
