"""The gate on every task, and on recipes."""

import numpy as np
import polars as pl
import pytest

from tests.support import tastes
from tests.support.tastes import DATE, SHELF, SHELVES, TRAINED, gate

ITEMS = SHELVES * SHELF
MODELS = "".join(
    f'[models.{name}]\npath = "{name}.parquet"\ntrained_until = {DATE}\n' for name in ("old", "new")
)
RECIPES = """
import numpy as np
import polars as pl
from eval_core import Factors

def shelves(history, broken_after=None):
    users = history.select(pl.col("user_id").unique().sort()).collect().to_series()
    newest = history.select(pl.col("time").max().dt.date()).collect().item()
    shelf = np.array([int(user[-1]) for user in users])
    if broken_after and newest > broken_after:
        shelf[::8] = (shelf[::8] + 1) % 10
    items = np.eye(10)[np.arange(400) // 40]
    return Factors(users, np.eye(10)[shelf], range(400), items, np.full(400, newest.day / 100))
"""


def neighbours(right, seed=0):
    """Twenty items a seed: so many from its own shelf, at random ranks, and the rest from the next."""
    rng, seeds = np.random.default_rng(seed), np.repeat(np.arange(ITEMS), 20)
    place, order = (rng.random((ITEMS, size)).argsort(axis=1)[:, :20].ravel() for size in (SHELF, 20))
    items = (seeds // SHELF + (order >= right)) % SHELVES * SHELF + place
    return pl.DataFrame({"seed_item_id": seeds, "item_id": items, "rank": np.tile(np.arange(1, 21), ITEMS)})


def with_task(folder, evaluation, more=""):
    rng = np.random.default_rng(1)
    events = tastes.events().filter(pl.col("item_id") < ITEMS)
    companion = pl.col("item_id") // SHELF * SHELF + rng.integers(SHELF, size=len(events))
    folder.write("log.parquet", pl.concat([events, events.with_columns(companion)]))
    folder.write("old.parquet", neighbours(17))
    folder.write("new.parquet", neighbours(20))
    return folder.configure(
        f'[log]\npath = "log.parquet"\n{MODELS}[evaluation]\nsampled = []\n{evaluation}\n{more}'
    )


def agrees_with_the_night(folder, verdict):
    night = folder.run(DATE).runs[-1].table("metrics").filter(metric="ndcg@10", segment="all")
    values, check = dict(night["model", "value"].rows()), verdict["checks"][0]
    return (check["candidate"], check["baseline"]) == pytest.approx((values["new"], values["old"]))


@pytest.mark.parametrize(
    "evaluation",
    [
        'task = "next_item"',
        'task = "next_item"\nrequests = "all"\naverage = "request"',
        'task = "related_items"',
    ],
)
def test_neighbours_are_judged_as_the_night_scores_them(folder, evaluation):
    verdict = gate(with_task(folder, evaluation))
    assert (verdict["verdict"], agrees_with_the_night(folder, verdict)) == ("pass", True), verdict["reasons"]
    assert verdict["checks"][0]["users"] <= tastes.USERS
    assert gate(folder, model="old", baseline="new")["verdict"] == "fail"


def test_fresh_neighbours_and_a_built_in_baseline_of_the_task(folder):
    with_task(folder, 'task = "related_items"', "[gate]\nmargin = 0.5")
    fresh = neighbours(20, seed=1)
    assert (
        gate(folder, "--fresh", folder.write("fresh.parquet", fresh), baseline="together")["verdict"]
        == "pass"
    )
    moved = fresh.with_columns(
        pl.col("seed_item_id").replace(range(0, ITEMS, 8), np.roll(range(0, ITEMS, 8), 9))
    )
    assert "another" in gate(folder, "--fresh", folder.write("fresh.parquet", moved))["reasons"][0]


def test_a_reranker(folder):
    rng, requests = np.random.default_rng(0), np.repeat(np.arange(1_500), 8)
    appeal = rng.normal(size=len(requests))
    shown = pl.DataFrame(
        {"request_id": requests, "item_id": (requests + np.tile(np.arange(8), 1_500)) % ITEMS}
    )
    impressions = shown.with_columns(
        user_id=pl.Series(map(tastes.user_id, requests % 500)),
        position=np.tile(np.arange(1, 9), 1_500),
        reward=(appeal > 1).astype(int),
        time=pl.date(2025, 4, 1),
    )
    with_task(folder, 'task = "rerank"', '[impressions]\npath = "shown.parquet"').write(
        "shown.parquet", impressions
    )
    for name, noise in (("old", 2), ("new", 1)):
        folder.write(f"{name}.parquet", shown.with_columns(score=appeal + rng.normal(0, noise, len(appeal))))
    verdict = gate(folder)
    assert (verdict["verdict"], agrees_with_the_night(folder, verdict)) == ("pass", True), verdict["reasons"]
    text = folder.command("run", "--no-prefect", "--date", DATE).stdout
    assert text.startswith("new is best")
    assert "new leads by" in text
    assert "answers requests" in gate(folder, "--fresh", folder.path / "new.parquet")["reasons"][0]


def test_a_recipe_is_written_out_only_if_it_may_ship(folder):
    recipe = '[models.mine]\nrecipe = "shelf_recipes:shelves"\n'
    tastes.write(folder, recipe).write("shelf_recipes.py", [RECIPES])
    target = folder.path / "live" / "serving.npz"
    assert gate(folder, "--write-fresh", target, model="mine")["verdict"] == "pass"
    with np.load(target) as written:
        assert written["item_bias"][0] == tastes.events()["time"].max().day / 100

    before = target.read_bytes()
    tastes.write(folder, recipe + f"params = {{ broken_after = {DATE} }}")
    verdict = gate(folder, "--write-fresh", target, model="mine")
    assert (verdict["verdict"], "another" in verdict["reasons"][0], target.read_bytes()) == (
        "fail",
        True,
        before,
    )
    assert gate(folder, "--path", folder.path / "new.parquet", *TRAINED, model="mine")["verdict"] == "pass"


def test_a_leak_of_two_days_is_held_back_until_overridden(folder):
    tastes.write(folder, "[gate]\nship_inconclusive = true\nmax_gain = 5")
    early = tastes.events().filter(pl.col("time").is_between(pl.date(2025, 3, 30), pl.date(2025, 3, 31)))
    rows = pl.concat(
        [early.select("user_id", "item_id", rank=0), tastes.lists(right=12)], how="vertical_relaxed"
    )
    leaked = rows.group_by("user_id", "item_id").agg(score=-pl.col("rank").min())
    verdict = tastes.gate_lists(folder, leaked)
    assert (verdict["verdict"], verdict["status"], len(verdict["leaks"][0]["days"])) == ("inconclusive", 4, 7)
    assert "first 2 days" in verdict["reasons"][0]
    assert tastes.gate_lists(folder, leaked, "--override", "the cutoff was checked")["status"] == 0
    folder.write("new.parquet", leaked)
    assert "new may have been trained" in folder.command("run", "--no-prefect", "--date", DATE).stdout
    tastes.write(folder, "[gate]\nfind_leaks = false\nmax_gain = 5")
    assert tastes.gate_lists(folder, leaked)["verdict"] == "pass"


@pytest.mark.parametrize("task", ["next_item", "related_items"])
def test_a_fallback_does_not_carry_an_almost_empty_model_past_a_built_in_baseline(folder, task):
    with_task(folder, f'task = "{task}"')
    folder.configure(folder.config.read_text().replace('"new.parquet"', '"new.parquet"\nfallback = "old"'))
    folder.write("new.parquet", neighbours(20).head(40))
    verdict = gate(folder, baseline="follows" if task == "next_item" else "together")
    assert verdict["verdict"] == "fail" and "`min_served`" in verdict["reasons"][0]
