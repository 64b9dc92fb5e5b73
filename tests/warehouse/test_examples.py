import datetime as dt

import polars as pl
import pytest

from eval_core import evaluate
from eval_core.common.sqlfiles import statement
from tests.support import tastes
from tests.support.tastes import DATE, EARLIER, lists

project = tastes.evaluated


def example(project, name):
    return project.sql(statement(f"examples/{name}"))


def scored(rows):
    """On DATE, without the warehouse."""
    seen = tastes.events().filter(pl.col("time") < dt.date.fromisoformat(DATE))[["user_id", "item_id"]]
    catalogue = tastes.events()["item_id"].unique()
    return evaluate(
        rows, tastes.relevant(), ["ndcg@10"], seen=seen, catalogue=catalogue, sampled=["uniform:100"]
    )


def test_leaderboard(project):
    rows = example(project, "leaderboard")
    assert rows["place"].to_list() == [1, 2, 3, 4]
    assert rows["model", "clearly_behind"][[0, 3]].rows() == [("new", False), ("random", True)]
    assert rows["value"][0] == pytest.approx(scored(lists())["ndcg@10"])


def test_trend(project):
    first, second = example(project, "trend").filter(model="old").rows(named=True)
    assert (str(first["date"]), first["change"]) == (EARLIER, None)
    assert first["value"] + second["change"] == pytest.approx(scored(lists(right=15))["ndcg@10"])
    assert second["mean_of_7_days"] == pytest.approx((first["value"] + second["value"]) / 2)


def test_freshness(project):
    rows = example(project, "freshness")
    assert rows["model", "days_from_training_to_date"].rows() == [("new", 1), ("old", 2)]
    days = (dt.datetime.now(dt.UTC).date() - dt.date(2025, 4, 6)).days
    assert rows["days_since_window_end"].to_list() == pytest.approx([days, days], abs=1)


def test_biggest_losers(project):
    new, old = (
        scored(rows).per_user.filter(candidates="full").sort("user_id") for rows in (lists(), lists(right=15))
    )
    losses = dict(zip(new["user_id"], new["ndcg@10"] - old["ndcg@10"], strict=True))
    rows = example(project, "biggest_losers").filter(model="old", versus="new")
    assert rows["loss"].to_list() == pytest.approx(sorted(losses.values(), reverse=True)[:10])
    assert rows["loss"].to_list() == pytest.approx([losses[user] for user in rows["user_id"]])


def test_sampled_against_full(project):
    full, sampled = scored(lists()).summary["value"]
    row = example(project, "sampled_against_full").row(0, named=True)
    assert (row["model"], row["candidates"], row["full_place"]) == ("new", "uniform:100", 1)
    assert (row["full_value"], row["sampled_value"], row["inflation"]) == pytest.approx(
        (full, sampled, sampled / full)
    )
