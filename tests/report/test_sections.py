"""The numbers and sentences behind the sections."""

import datetime as dt

import polars as pl
import pytest

from eval_core.configuration import read_configuration
from eval_core.pipeline.inspecting.stored_run import diff_models
from eval_core.pipeline.night.nightly import dates_between
from tests.support import task_logs
from tests.support.report import ATTRIBUTES, DATE, Page, label, shop, user_id

DAYS = dates_between(DATE, DATE + dt.timedelta(days=2))


def test_a_fall_over_the_whole_span_that_comes_from_the_mix_is_called_that(folder):
    shop(folder, {"mine": 20}, ATTRIBUTES, days=3)
    label(folder, ["served"] * 20 + ["missed"] * 20)
    is_absent = pl.col("user_id").is_in(list(map(user_id, range(20, 35)))) & (pl.col("time") == str(DATE))
    folder.write("log.csv", pl.read_csv(folder.path / "log.csv").filter(~is_absent))
    folder.run(*DAYS)
    page = Page(folder)
    whole, last = (since["models"]["mine"] for since in page.data["changes"])
    assert last["headline"].startswith("mine did not move on ndcg@10 between 2024-03-11 and 2024-03-12")
    assert whole["headline"].startswith(
        "mine fell 37.5% on ndcg@10 between 2024-03-10 and 2024-03-12, from 0.8000 to 0.5000."
    )
    causes = " ".join(whole["causes"])
    assert "The main cause is a different mix of users. With users grouped by group, -0.3000 comes" in causes
    assert "Of the baselines, popular" in causes
    assert "The model did not age" in causes
    assert {row["segment"]: (row["share_before"], row["share_after"]) for row in whole["segments"]} == {
        "group: served": (0.8, 0.5),
        "group: missed": (0.2, 0.5),
    }
    # Each item was one hit among 25 users on the first date, or among 40 on the last.
    assert [(row["before"], row["after"]) for row in whole["items"]] == [(0.04, 0)] * 5 + [(0, 0.025)] * 5
    assert "needs 7 earlier dates like this one, and has 2" in page.data["alert"]


@pytest.mark.parametrize("average", ["user", "request"])
def test_the_parts_of_a_change_add_up_and_a_pair_reads_as_in_diff(folder, average):
    folder.write("mine.csv", ["item_id,rank", "d,1", "a,2"])
    settings = f'task = "next_item"\nrequests = "all"\nseen = "keep"\nwindow = "3d"\naverage = "{average}"'
    model = '[models.mine]\npath = "mine.csv"\ntrained_until = 2024-03-08\n'
    task_logs.configure(folder, task_logs.random_log(0, events=1500, users=12), settings, model).run(
        *DAYS[::2]
    )
    page = Page(folder)
    change = page.data["changes"][0]["models"]["mine"]
    assert sum(row["mix"] + row["within"] for row in change["segments"]) == pytest.approx(
        change["after"] - change["before"], abs=1e-6
    )
    assert "Its training data was 2 days old at the start, and 4 at the end." in change["causes"]
    assert any("choices that they had before went from" in cause for cause in change["causes"])
    for pair in page.day["pairs"]:
        _, diff = diff_models(read_configuration(folder.config), *pair["models"], None)
        assert list(filter(None, [pair["gap"], *pair["reasons"], pair["overlap"]])) == diff.findings
        assert pair["metrics"]["ndcg@3"][:3] == pytest.approx(
            diff.segments["difference", "ci_low", "ci_high"].row(0)
        )
        assert pair["items"][0][-1] == pytest.approx(diff.items["difference"][0])


def test_a_segment_where_another_model_leads_is_pointed_out(folder):
    shop(folder, {"mine": 120}, ATTRIBUTES, users=160)
    label(folder, ["served"] * 120 + ["missed"] * 40)
    folder.run(DATE)
    assert Page(folder).day["segments"]["upsets"] == [
        "On ndcg@10, popular clearly beats mine for “group: missed”."
    ]


def test_a_users_model_named_like_a_baseline_is_a_model(folder):
    shop(folder, {"repeat": 36}).run(DATE)
    page = Page(folder)
    assert [model["name"] for model in page.data["models"] if model["baseline"]] == ["popular", "random"]
    assert page.answer["advice"] == "Of these models, repeat is the one to ship, once the gate passes it."
