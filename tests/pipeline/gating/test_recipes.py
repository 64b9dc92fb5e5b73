"""Recipes at the gate: they cannot leak, and any function that one returns can be written out."""

import datetime as dt
import pickle

import numpy as np
import polars as pl
import pytest

from benchmarks.gate import leaks, logs, recipes
from tests.pipeline.gating.test_tasks import ITEMS, with_task
from tests.support import tastes
from tests.support.report import Page
from tests.support.tastes import DATE, gate

RECIPES = """
import polars as pl

def stored(history, file):
    return pl.read_parquet(file)

def same_shelf(history, columns, broken_after=None):
    newest = history.select(pl.col("time").max().dt.date()).collect().item()
    shift = 40 if broken_after and newest > broken_after else 0

    def serve(requests):
        assert sorted(requests.columns) == sorted(columns), requests.columns
        if "seed_item_id" in columns:
            shelves = [int(seed) // 40 for seed in requests["seed_item_id"]]
        else:
            assert (requests["context_times"].list.last() < requests["time"]).all()
            assert requests["context_times"].equals(requests["context_times"].list.sort())
            shelves = [int(user[-1]) for user in requests["user_id"]]
        if "candidates" in columns:
            return [
                [float((int(item) + shift) // 40 == shelf) + int(item) / 1e4 for item in items]
                for shelf, items in zip(shelves, requests["candidates"])
            ]
        return [[(40 * shelf + place + shift) % 400 for place in range(20)] for shelf in shelves]

    return serve
"""
BY_USER = ["user_id", "time", "context", "context_times"]
COLUMNS = {
    "user": BY_USER,
    "next_item": ["request_id", *BY_USER],
    "related_items": ["seed_item_id"],
    "rerank": ["request_id", "candidates", *BY_USER],
}


def with_stored(folder, rows, more=""):
    folder.write("gate_recipes.py", [RECIPES])
    folder.write("stored.parquet", rows)
    recipe = '[models.mine]\nrecipe = "gate_recipes:stored"\nparams = { file = "stored.parquet" }\n'
    return tastes.write(folder, recipe + more)


def knowing_two_days():
    early = tastes.events().filter(pl.col("time").is_between(pl.date(2025, 3, 30), pl.date(2025, 3, 31)))
    rows = pl.concat([early.select("user_id", "item_id", rank=0), tastes.lists()], how="vertical_relaxed")
    return rows.group_by("user_id", "item_id").agg(score=-pl.col("rank").min())


def test_a_leak_in_a_fallback_is_found(folder):
    few = tastes.lists().filter(pl.col("user_id") < tastes.user_id(150))
    with_stored(folder, few, 'fallback = "new"\n[gate]\nmax_gain = 9\nmin_served = 0.1\n')
    folder.write("new.parquet", knowing_two_days())
    verdict = gate(folder, model="mine")
    assert (verdict["verdict"], [leak["whose"] for leak in verdict["leaks"]]) == (
        "inconclusive",
        ["The fallback new"],
    )


def test_a_step_in_a_recipes_hits_is_shown_and_holds_nothing_back(folder):
    with_stored(folder, knowing_two_days())
    verdict = gate(folder, model="mine")
    assert (verdict["verdict"], verdict["leaks"]) == ("pass", [])
    assert "first 2 days" in verdict["reasons"][1]
    assert "`max_gain`" in verdict["reasons"][2]

    printed = folder.command("run", "--no-prefect", "--date", DATE).stdout
    assert (printed.startswith("mine is best"), "A recipe is given only the history" in printed) == (
        True,
        True,
    )
    assert "A recipe is given only the history" in folder.command("check", "--date", DATE).stdout
    page = Page(folder)
    assert "mine is the one to ship" in page.answer["advice"]
    assert [(leak["model"], leak["suspected"]) for leak in page.day["leaks"]] == [("mine", False)]


def test_a_large_gain_binds_a_file_and_a_recipe_that_falls_back_on_one(folder):
    with_stored(folder, tastes.lists(), 'fallback = "new"\n').write("old.parquet", tastes.lists(right=9))
    for model in ("new", "mine"):
        assert "--max-gain" in gate(folder, model=model)["reasons"][0]
    assert gate(folder, "--max-gain", 3)["verdict"] == "pass"
    assert gate(folder, "--max-gain", 0)["reasons"][0].startswith("--max-gain is 0")


def slates():
    """Each request shows one item of the user's shelf, which is clicked, and seven others."""
    rng, request = np.random.default_rng(0), np.repeat(np.arange(1_000), 8)
    user, slot = request % 500, np.tile(np.arange(8), 1_000)
    return pl.DataFrame(
        {
            "request_id": request,
            "user_id": list(map(tastes.user_id, user)),
            "item_id": ((user + slot) * 40 + rng.integers(40, size=len(slot))) % ITEMS,
            "position": (slot + request) % 8 + 1,
            "reward": (slot == 0).astype(int),
        }
    ).with_columns(time=pl.date(2025, 4, 1))


@pytest.mark.parametrize("task", COLUMNS)
def test_a_function_of_requests_is_checked_and_written_out(folder, task):
    recipe = f'[models.mine]\nrecipe = "gate_recipes:same_shelf"\n[models.mine.params]\ncolumns = {COLUMNS[task]}\n'
    shown = '[impressions]\npath = "shown.parquet"\n' * (task == "rerank")
    with_task(folder, f'task = "{task}"', f"[gate]\nmargin = 0.9\n{shown}{recipe}")
    folder.write("shown.parquet", slates())
    folder.write("gate_recipes.py", [RECIPES])
    target = folder.path / "serving.pickle"
    if task == "user":
        folder.write("old.parquet", tastes.lists())
    if task == "rerank":
        folder.write("old.parquet", slates().select("request_id", "item_id", score="reward"))
    verdict = gate(folder, "--write-fresh", target, model="mine")
    assert verdict["verdict"] == "pass", verdict["reasons"]
    assert callable(pickle.loads(written := target.read_bytes()))

    folder.configure(f"{folder.config.read_text()}broken_after = {DATE}")
    verdict = gate(folder, "--write-fresh", target, model="mine")
    assert (verdict["verdict"], target.read_bytes()) == ("fail", written)
    assert "unlike the judged one" in verdict["reasons"][0]


def test_an_honest_model_of_fading_items_is_not_suspected(public_data):
    log = logs.news("next_item")
    for day in (14, 16, 25):  # on which hits per pair have a large step
        date = dt.date(2026, 3, day)
        models = {
            "honest": recipes.svd(log.before(date), half_life=7, rank=10),
            "leaked": recipes.svd(log.before(date, days_later=2), half_life=1, rank=10),
        }
        assert leaks.suspected(log, date, models) == [False, True]
