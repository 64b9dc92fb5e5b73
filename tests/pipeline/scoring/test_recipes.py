"""Recipes: what they are given, what they may return, and how they fail."""

import polars as pl
import pytest

from eval_core import Split
from tests.support import small_log
from tests.support.small_log import DATE

RECIPES = """
import os, time
from pathlib import Path
import numpy as np, polars as pl
from eval_core import Factors, TopK


def best(history, k=10):
    return history.group_by("item_id").agg(score=pl.len()).sort("score", "item_id", descending=True).head(k).collect()


def noting(history):
    with open("trained.txt", "a") as file:
        print(history.select(pl.col("time").max().dt.date()).collect().item(), file=file)
    return best(history)


def matrix(history):
    return TopK(range(300), *(np.tile(column.to_numpy(), (300, 1)) for column in best(history)))


def vectors(history):
    return Factors(range(300), np.ones((300, 1)), best(history)["item_id"], best(history)["score"].to_numpy()[:, None])


def function(history):
    top = best(history)
    return lambda requests: (top["item_id"], [top["score"]] * len(requests))


def raises(history):
    return history.collect()["rating"]


def hangs(history):
    time.sleep(60)


def nonsense(history):
    return 42


def dies(history):
    os._exit(7)
"""


def project(folder, *tables):
    folder.write("recipes.py", [RECIPES])
    return small_log.write(
        folder, "".join(f'[models.{name}]\nrecipe = "recipes:{name}"\n{more}\n' for name, more in tables)
    )


def test_a_recipe_may_return_a_model_of_any_kind(folder):
    project(folder, ("best", "params = { k = 10 }"), ("matrix", ""), ("vectors", ""), ("function", ""))
    assert not folder.run(DATE).faults
    history = small_log.events().filter(pl.col("time") < small_log.CUTOFF)
    best = history.group_by("item_id").agg(score=pl.len()).sort("score", "item_id", descending=True).head(10)
    expected = Split.from_configuration(folder.config, DATE).evaluate(best)["ndcg@10"]
    values = dict(folder.sql("select model, value from headline").rows())
    assert [values[name] for name in ("best", "matrix", "vectors", "function")] == pytest.approx(
        [expected] * 4
    )
    assert "train_recipe" in str(folder.sql("select timings from runs").item().to_list())


def test_a_recipe_is_trained_up_to_its_last_turn_and_never_reused(folder):
    project(folder, ("noting", 'retrain = "3d"\nfrom = 2024-03-08'))
    folder.write("recs/2024-03-11.parquet", small_log.lists())
    for date in (DATE, DATE, "2024-03-11"):
        folder.run(date)
    assert (folder.path / "trained.txt").read_text().split() == ["2024-03-07", "2024-03-07", "2024-03-10"]


def test_a_broken_recipe_refuses_its_model_alone(folder):
    [fault] = (
        project(folder, ("raises", ""), ("hangs", 'timeout = "1s"'), ("nonsense", ""), ("dies", ""))
        .run(DATE)
        .faults
    )
    for cause in (
        'recipes.py", line',
        "ColumnNotFoundError",
        "stopped after 1 s",
        "is int, which is no model",
        "status 7",
    ):
        assert cause in fault
    assert "training.py" not in fault
    assert set(folder.sql("select model from headline")["model"]) == {"mine", "popular", "random"}
