"""Python serves, warns and refuses as the night does."""

import datetime as dt

import polars as pl
import pytest
from scipy.sparse import coo_array

from eval_core import InputError, Recipe, Split, compare, estimate_reward, evaluate
from tests.support import tastes
from tests.support.tastes import DATE

SOME_LISTS = tastes.lists().filter(pl.col("user_id") < tastes.user_id(300))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tastes.write(tastes.Folder(tmp_path_factory.mktemp("project")), 'fallback = "popular"\n')
    folder.write("new.parquet", SOME_LISTS)
    return folder


@pytest.fixture(scope="module")
def split(project):
    return Split.from_configuration(project.config, DATE)


def test_a_recipe_gets_the_fallback_of_the_model_that_it_is_compared_with(split):
    comparison = split.compare({"again": Recipe(lambda history: SOME_LISTS), "new": "new"}, ["ndcg@10"])
    assert comparison["again"]["ndcg@10"] == comparison["new"]["ndcg@10"]
    on_fallback = tastes.relevant().filter(pl.col("user_id") >= tastes.user_id(300))["user_id"].n_unique()
    assert comparison["again"].counts["users_on_fallback"] == on_fallback
    assert f"{on_fallback} scored users (" in repr(comparison["again"])
    assert "got the fallback" in repr(comparison["again"])


def test_an_object_under_a_models_name_is_served_as_that_model_is(split):
    comparison = split.compare({"old": SOME_LISTS, "new": SOME_LISTS, "named": "new"}, ["ndcg@10"])
    assert "users_on_fallback" not in comparison["old"].counts
    assert "have no list" in repr(comparison["old"])
    assert comparison["new"]["ndcg@10"] == comparison["named"]["ndcg@10"] > comparison["old"]["ndcg@10"]


def test_no_fallback_is_inherited_from_models_that_disagree_or_if_none_is_wanted(split):
    beside_both = split.compare({"mine": SOME_LISTS, "new": "new", "old": "old"}, ["ndcg@10"])
    assert beside_both["mine"]["ndcg@10"] == split.evaluate(SOME_LISTS)["ndcg@10"]
    assert "have no list" in repr(beside_both["mine"])
    alone = split.compare({"mine": SOME_LISTS, "new": "new"}, ["ndcg@10"], fallback=False)
    assert alone["mine"]["ndcg@10"] == alone["new"]["ndcg@10"] < beside_both["new"]["ndcg@10"]


def test_an_incomplete_window_is_named(project):
    with pytest.warns(UserWarning, match="2025-04-04 is incomplete.*provisional") as caught:
        split = Split.from_configuration(project.config, "2025-04-04")
    assert caught[0].filename == __file__
    assert "incomplete" in repr(split)
    assert "incomplete" in repr(split.evaluate("old"))


def test_a_suspected_leak_is_named(project, split):
    first_days = tastes.events().filter(pl.col("time").is_between(dt.date(2025, 3, 30), dt.date(2025, 4, 1)))
    leaked = pl.concat(
        [first_days.select("user_id", "item_id", rank=0), tastes.lists()], how="vertical_relaxed"
    )
    leaked = leaked.unique(["user_id", "item_id"], keep="first").select(
        "user_id", "item_id", score=-pl.col("rank")
    )
    with pytest.warns(UserWarning, match="recs") as caught:
        result = split.evaluate(leaked)
    assert caught[0].filename == __file__
    assert str(caught[0].message) in repr(result)
    unsearched = Split.from_configuration(project.config, DATE, find_leaks=False).evaluate(leaked)
    assert str(caught[0].message) not in repr(unsearched)


def test_evaluate_scores_the_baselines_beside_the_model():
    seen = {"cy": ["b"], "di": ["b", "c"]}
    result = evaluate({"ann": ["c", "b"]}, {"ann": ["b"]}, ["mrr"], seen=seen, baselines=True)
    values = {name: baseline["mrr"] for name, baseline in result.baselines.items()}
    assert (result["mrr"], values) == (0.5, {"popular": 1, "random": 0.75})


def test_estimate_reward_refuses_a_request_id_that_is_used_again():
    times = [dt.datetime(2026, 3, 1), dt.datetime(2026, 3, 2)]
    shown = pl.DataFrame(
        {"user_id": 1, "request_id": "home", "item_id": [7, 8], "position": 1, "reward": 1, "time": times}
    )
    with pytest.raises(InputError, match="its id stands for several requests"):
        estimate_reward({1: [7]}, shown)


def test_estimate_reward_counts_rows_without_an_id():
    shown = pl.DataFrame(
        {"user_id": ["u1", "NULL"], "request_id": [1, 2], "item_id": 7, "position": 1, "reward": 1}
    )
    assert estimate_reward({"u1": [7, -1]}, shown).rows_without_id == 2


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: compare([{"u": ["a"]}], {"u": ["a"]}), "The models need names"),
        (lambda: Split(coo_array([0, 1, 1])), "needs two dimensions"),
    ],
)
def test_arguments_of_the_wrong_shape_are_refused(call, words):
    with pytest.raises(InputError, match=words):
        call()
