"""A declared catalogue is what may be recommended, whatever form a model comes in."""

import numpy as np
import polars as pl
import pytest

from eval_core import Factors, compare, evaluate
from tests.pipeline.gating.test_tasks import with_task
from tests.support import tastes
from tests.support.tastes import DATE, SHELF, SHELVES, USERS, gate

METRICS = ["ndcg@5", "ndcg", "map", "mrr@3", "auc", "mean_rank", "coverage@3", "novelty@3"]


def as_lists(factors):
    """Every item for every user, with the factors' scores."""
    scores = factors.user_factors.astype(float) @ factors.item_factors.astype(float).T
    user, item = np.divmod(np.arange(scores.size), scores.shape[1])
    return pl.DataFrame(
        {
            "user_id": factors.user_ids.gather(user),
            "item_id": factors.item_ids.gather(item),
            "score": scores.ravel(),
        }
    )


@pytest.mark.parametrize("seed", range(8))
def test_one_model_has_one_value_as_lists_and_as_factors(seed):
    rng, users, items = np.random.default_rng(seed), 30, 25
    factors = Factors(range(users), rng.normal(size=(users, 3)), range(items), rng.normal(size=(items, 3)))
    dice = rng.random((users, items))
    truth, seen = (
        pl.DataFrame(np.argwhere(is_kept), ["user_id", "item_id"], orient="row")
        for is_kept in (dice < 0.2, dice > 0.8)
    )
    results = compare(
        {"factors": factors, "lists": as_lists(factors)},
        truth,
        METRICS,
        seen=seen,
        catalogue=rng.permutation(items)[:15].tolist(),
        sampled=["uniform:4", "popular:4"],
    )
    by_factors, by_lists = (results[name].summary["value"].to_list() for name in ("factors", "lists"))
    assert by_lists == pytest.approx(by_factors, abs=1e-12)


def test_an_excluded_item_leaves_the_list_and_an_unknown_one_wastes_its_slot():
    truth = {"ann": ["sold out", "b"]}
    result = evaluate(
        {"ann": ["sold out", "unheard of", "b"]}, truth, ["mrr", "recall@3"], catalogue=list("abc")
    )
    assert (result["mrr"], result["recall@3"]) == (1 / 2, 1 / 2)
    assert (result.counts["list_rows_excluded"], result.counts["list_rows_outside_catalogue"]) == (1, 1)


def test_candidate_sets_are_noticed_though_some_relevant_items_are_excluded():
    rng = np.random.default_rng(0)
    drawn = {user: rng.permutation(300)[: 12 + user % 3].tolist() for user in range(200)}
    truth = {user: [*items[10:], 1000 + user % 7] for user, items in drawn.items()}
    lists = {user: [*items[:10], *truth[user]] for user, items in drawn.items()}
    result = evaluate(lists, truth, catalogue=list(range(300)))
    assert result.summary["candidates"].unique().to_list() == ["sampled"]


def test_the_gate_finds_no_gain_of_a_model_over_itself(folder):
    rng, items = np.random.default_rng(0), np.arange(SHELVES * SHELF)
    arrays = {
        "user_ids": np.array([tastes.user_id(number) for number in range(USERS)]),
        "user_factors": np.eye(SHELVES)[np.arange(USERS) % SHELVES],
        "item_ids": items,
        "item_factors": np.eye(SHELVES)[items // SHELF] + rng.normal(0, 0.1, (len(items), SHELVES)),
    }
    np.savez(folder.path / "factors.npz", **arrays)
    folder.write("items.csv", pl.DataFrame({"item_id": items, "in_stock": (items % 5 > 0).astype(int)}))
    tastes.write(
        folder,
        f'[models.factors]\npath = "factors.npz"\ntrained_until = {DATE}\n'
        '[evaluation]\ncatalogue = { path = "items.csv", where = "in_stock = 1" }\n',
    )
    folder.write("new.parquet", as_lists(Factors(**arrays)))
    assert gate(folder, baseline="factors")["reasons"] == [
        "Both models give every user the same list, so their ndcg@10 is the same."
    ]

    user = tastes.relevant()["user_id"][0]
    assert (
        "as outside the catalogue: "
        in folder.command("explain", user, "--model", "new", "--date", DATE).stdout
    )


def test_a_function_is_asked_about_the_seeds_that_the_catalogue_excludes(folder):
    folder.write(
        "items.csv", pl.DataFrame({"item_id": [item for item in range(SHELVES * SHELF) if item % 3]})
    )
    code = """
import polars as pl

def look_up(requests):
    table = pl.read_parquet({file!r}).cast({{"seed_item_id": pl.String}})
    return table.join(requests, "seed_item_id")
"""
    folder.write("seed_function.py", [code.format(file=str(folder.path / "new.parquet"))])
    function = f'[models.function]\nscorer = "seed_function:look_up"\ntrained_until = {DATE}\n'
    with_task(folder, 'task = "related_items"\ncatalogue = "items.csv"', function)
    assert gate(folder, baseline="function")["reasons"] == [
        "Both models give every user the same list, so their ndcg@10 is the same."
    ]
