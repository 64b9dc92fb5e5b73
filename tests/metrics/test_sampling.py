from fractions import Fraction
from math import comb

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import hypergeom

from eval_core import Factors, compare, evaluate
from eval_core.metrics import sampling
from tests.support import brute_force

# Krichene and Rendle, "On Sampled Metrics for Item Recommendation", KDD 2020: their example's ranks, and
# ndcg and ndcg@10 over the full catalogue and among 99 negatives.
EXAMPLE = {
    "A": ([100] * 5, [0.150190, 0, 0.728422, 0.728422]),
    "B": ([40, 40, 8437, 9266, 4482], [0.121660, 0, 0.447200, 0.349277]),
    "C": ([212, 2, 743, 5342, 1548], [0.208033, 0.126186, 0.459834, 0.367912]),
}
TRUTH = pl.DataFrame({"user_id": range(5), "item_id": 0})
OPTIONS = {"catalogue": range(10_000), "sampled": ["uniform:99"]}


def as_lists(ranks):
    return TRUTH.with_columns(rank=pl.Series(ranks))


def as_function(ranks):
    return lambda users, items: np.where(items == 0, 0.5 - np.array(ranks)[users, None], -items)


@pytest.mark.parametrize("form", [as_lists, as_function])
@pytest.mark.parametrize(("ranks", "expected"), EXAMPLE.values(), ids=EXAMPLE)
def test_krichene_and_rendle(form, ranks, expected):
    result = evaluate(form(ranks), TRUTH, ["ndcg", "ndcg@10"], **OPTIONS)
    assert result.summary["value"].to_list() == pytest.approx(expected, abs=5e-7)


def test_sampling_reverses_their_best_model():
    models = {name: as_lists(ranks) for name, (ranks, _) in EXAMPLE.items()}
    reversed_pairs = compare(models, TRUTH, ["ndcg"], **OPTIONS).differences.filter("reversed")
    assert reversed_pairs["model", "versus", "candidates"].rows() == [("A", "C", "uniform:99")]


def test_short_lists_claim_no_reversal_that_their_bounds_do_not_show():
    truth = pl.DataFrame({"user_id": range(100), "item_id": 0})
    short = truth.with_columns(item_id=(pl.col("user_id") >= 30).cast(int), rank=1)
    deep = truth.with_columns(rank=50)
    rows = compare({"short": short, "deep": deep}, truth, ["ndcg@10"], **OPTIONS).differences
    full, sampled = rows.rows(named=True)
    assert full["difference"] > 0 > sampled["difference"]
    assert sampled["worst"] < 0 < sampled["best"]
    assert (sampled["reversed"], sampled["winner"]) == (False, None)


def test_the_closed_form_agrees_with_actual_draws():
    random = np.random.default_rng(5)
    users, items, draws = 40, 300, 400
    model = Factors(
        range(users), random.integers(-1, 2, (users, 3)), range(items), random.integers(-2, 3, (items, 3))
    )
    scores = model.user_factors @ model.item_factors.T
    relevant = np.array([random.choice(items, 3, replace=False) for _ in range(users)])
    truth = pl.DataFrame(
        {"user_id": np.repeat(range(users), 3), "item_id": relevant.ravel(), "grade": [3, 1, 1] * users}
    )
    exact = evaluate(model, truth, ["dcg@5"], sampled=["uniform:20"]).summary["value"][1]
    drawn = np.zeros(draws)
    for user in range(users):
        negatives = random.permuted(np.tile(np.delete(scores[user], relevant[user]), (draws, 1)), axis=1)[
            :, :20
        ]
        rivals = (
            np.hstack([np.tile(scores[user, relevant[user]], (draws, 1)), negatives])
            + random.random((draws, 23)) / 2
        )
        position = 1 + (rivals[:, None, :] > rivals[:, :3, None]).sum(axis=2)
        drawn += (position <= 5) / np.log2(position + 1) @ [3, 1, 1] / users
    assert abs(drawn.mean() - exact) < 3.5 * drawn.std() / np.sqrt(draws) < 0.04 * exact


def test_chances_keep_their_digits_in_a_huge_catalogue():
    items, rank = 3_000_000, 123_456
    recs = pl.DataFrame({"user_id": 0, "item_id": 0, "rank": rank})
    options = {"catalogue": np.arange(items), "sampled": ["uniform:100"]}
    value = evaluate(recs, recs.drop("rank"), ["recall@4"], **options).summary["value"][1]
    ways = sum(comb(rank - 1, above) * comb(items - rank, 100 - above) for above in range(4))
    assert value == pytest.approx(float(Fraction(ways, comb(items - 1, 100))), rel=1e-12)


def test_a_large_tie_among_many_negatives():
    scores = np.repeat([3.0, 2.0, 1.0], [500, 4000, 5500])
    recs = pl.DataFrame({"user_id": 0, "item_id": range(10_000), "score": scores})
    value = evaluate(
        recs, recs[[600]].drop("score"), ["recall@100"], catalogue=recs["item_id"], sampled=["uniform:1000"]
    )
    # Breaking the tie first leaves the item with 500 to 4,499 negatives above it, each as likely.
    assert value.summary["value"][1] == pytest.approx(
        hypergeom.cdf(99, 9999, np.arange(500, 4500), 1000).mean()
    )


@pytest.mark.usefixtures("both_ways")
@pytest.mark.parametrize("size", [1, 3, 5, 8])
def test_several_relevant_items_in_a_tie_between_negatives_equal_brute_force(size):
    ties = [[0], [1, 2], [3, 4, 5, 6, 7], [8, 9]]
    grades = {1: 1.0, 3: 3.0, 4: 1.0, 5: 2.0}
    rows = [(0, item, -float(place)) for place, tie in enumerate(ties) for item in tie]
    recs = pl.DataFrame(rows, schema=["user_id", "item_id", "score"], orient="row")
    truth = pl.DataFrame({"user_id": 0, "item_id": list(grades), "grade": list(grades.values())})
    metrics = ["ndcg", "ndcg@4", "map", "map@5", "mrr", "hit_rate@2", "recall@6", "r_precision", "rbp"]
    result = evaluate(recs, truth, metrics, catalogue=range(12), sampled=[f"uniform:{size}"])
    sampled = result.summary.filter(candidates=f"uniform:{size}")
    expected = brute_force.over_draws(metrics, ties, grades, negatives=8, size=size)
    assert sampled["value", "worst", "best"].to_numpy() == pytest.approx(
        np.array([expected[metric] for metric in metrics]), abs=1e-12
    )


def test_popular_draws_are_the_same_for_a_list_and_its_factors():
    random = np.random.default_rng(2)
    model = Factors(range(30), random.normal(size=(30, 4)), range(80), random.normal(size=(80, 4)))
    user, item = np.divmod(np.arange(30 * 80), 80)
    recs = pl.DataFrame(
        {"user_id": user, "item_id": item, "score": (model.user_factors @ model.item_factors.T).ravel()}
    )
    truth, seen = (recs.drop("score").sample(count, seed=count) for count in (90, 400))
    both = compare({"lists": recs, "factors": model}, truth, seen=seen, sampled=["popular:10"])
    assert both["lists"].summary["value"].to_list() == pytest.approx(
        both["factors"].summary["value"].to_list()
    )
    other_seed = evaluate(model, truth, seen=seen, sampled=["popular:10"], seed=1)
    assert other_seed.summary["value"].to_list() != both["factors"].summary["value"].to_list()


def test_a_table_of_credits_in_pieces_gives_the_same_values(monkeypatch):
    random = np.random.default_rng(1)
    user, item = np.divmod(np.arange(6 * 40), 40)
    recs = pl.DataFrame({"user_id": user, "item_id": item, "score": random.integers(0, 5, len(user)) / 4})
    truth = recs.drop("score").sample(50, seed=1).with_columns(grade=random.integers(1, 4, 50))
    options = {
        "metrics": ["ndcg", "map@5", "r_precision", "auc"],
        "catalogue": range(50),
        "sampled": ["uniform:12"],
    }
    whole = evaluate(recs, truth, **options).summary
    monkeypatch.setattr(sampling, "_SHAPES_AT_ONCE", 1)
    assert_frame_equal(evaluate(recs, truth, **options).summary, whole, rel_tol=0, abs_tol=1e-12)
