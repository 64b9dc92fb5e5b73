import datetime as dt
import re
from dataclasses import replace

import polars as pl
import pytest

from eval_core.pipeline.night.nightly import dates_between
from eval_core.report import charts
from eval_core.report.page import render
from eval_core.report.reading import read_results
from tests.support.project import Folder
from tests.support.report import DATE, Page, shop, user_id

DAYS = dates_between(DATE, DATE + dt.timedelta(days=4))
ATTRIBUTES = '[segments]\nattributes = "users.csv"\nby = ["group"]\n'


@pytest.fixture(scope="module")
def with_impressions(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("shop"))
    shop(folder, {"good": 36, "fair": 24}, '[impressions]\npath = "shown.csv"\n')
    shown = (f"{user_id(user)},0-0,1,1,{DATE}" for user in range(40))
    folder.write("shown.csv", ["user_id,item_id,position,reward,time", *shown])
    folder.run(DATE)
    return folder


def label(folder, groups):
    folder.write("users.csv", pl.DataFrame({"user_id": map(user_id, range(len(groups))), "group": groups}))


def test_a_line_breaks_at_a_missed_date_and_at_a_new_definition(folder):
    shop(folder, {"steady": 30, "patchy": 20}, days=5)
    (folder.path / f"1/{DAYS[1]}.parquet").unlink()
    folder.run(*DAYS[:3])
    folder.configure(folder.config.read_text().replace("1d", "2d")).run(*DAYS[3:])
    trend = Page(folder).chart("trend")
    lines = {line["model"]: line["pieces"] for line in trend["lines"]}
    assert [piece["provisional"] for piece in lines["steady"]] == [[False] * 3, [False, True]]
    assert [len(piece["x"]) for piece in lines["patchy"]] == [1, 1, 2]
    assert lines["steady"][0]["value"] == [0.75] * 3
    assert trend["breaks"] == [["2024-03-12", "2024-03-13"]]


def test_a_fall_that_comes_from_the_mix_is_called_that(folder):
    shop(folder, {"mine": 20}, ATTRIBUTES)
    label(folder, ["served"] * 20 + ["missed"] * 20)
    log = pl.read_csv(folder.path / "log.csv")
    absent = pl.col("user_id").is_in([user_id(user) for user in range(20, 35)]) & (
        pl.col("time") == str(DATE)
    )
    folder.write("log.csv", log.filter(~absent))
    folder.run(*DAYS[:2])
    text = Page(folder).text("change")
    assert "mine fell by 0.3000 (37.5%) since 2024-03-10. The main cause is a different mix of users." in text
    assert "group=served 80.0% → 50.0% 1.0000 → 1.0000" in text


def test_a_segment_where_another_model_leads_is_pointed_out_unless_it_is_tiny(folder):
    shop(folder, {"mine": 120}, ATTRIBUTES, users=163)
    label(folder, ["served"] * 120 + ["missed"] * 40 + ["tiny"] * 3)
    folder.run(DATE)
    assert re.findall(r"is clearly ahead of mine for (.*?)\.", Page(folder).text("segments")) == [
        "group=missed"
    ]


def test_a_sampled_list_comes_with_its_range_and_a_reversal_is_marked(with_impressions):
    folder = with_impressions
    worst, best = folder.sql(
        "select worst, best from metrics where model = 'fair' and candidates != 'full' and segment = 'all'"
    ).row(0)
    assert f"{worst:.4f} to {best:.4f}" in Page(folder).text("sampled")
    results = read_results(folder.warehouse, None)
    flip = (pl.col("versus") == "fair") & (pl.col("candidates") != "full")
    [chart] = charts.sampled(replace(results, comparisons=results.comparisons.with_columns(reversed=flip)))
    assert [own["model"] for own in chart["models"] if own["reversed"]] == ["good", "fair"]
    assert [(own["better"], own["worse"]) for own in chart["reversals"]] == [("good", "fair")]


def test_exposure_without_support_gives_bounds_and_advice(with_impressions):
    text = Page(with_impressions).text("exposure")
    low, high = with_impressions.sql(
        "select low, high from exposure where model = 'good' and versus is null"
    ).row(0)
    assert f"good no value {low:.4f} to {high:.4f}" in text
    assert "Serve a share of requests at random" in text


def test_a_disagreeing_reward_estimate_is_said_at_the_top_and_in_its_section(with_impressions):
    results = read_results(with_impressions.warehouse, None)
    exposure = results.exposure.with_columns(value=(pl.col("model") == "fair").cast(float), advice=None)
    page = render(replace(results, exposure=exposure), dt.datetime.now(dt.UTC))
    assert page.count("ndcg@10 picks good, but fair would earn 1 per request") == 2
