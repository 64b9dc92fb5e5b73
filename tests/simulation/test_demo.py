import datetime as dt
import tomllib

import numpy as np
import polars as pl
import pytest

from eval_core import compare, estimate_reward
from eval_core.simulation.serving import LOOKED_AT
from tests.support.project import Folder
from tests.support.report import Page

pytestmark = pytest.mark.xdist_group("demo")


@pytest.fixture(scope="module")
def outputs(demo):
    models = tomllib.loads(demo.config.read_text())["models"]
    return {
        name: demo.config.parent / model["path"].format(date=demo.last_date) for name, model in models.items()
    }


def test_sampling_and_the_log_each_pick_a_different_winner(demo, outputs):
    log = pl.read_csv(demo.config.parent / "logs" / "*.csv", try_parse_dates=True)
    before = pl.col("time").dt.date() < demo.last_date
    grade = pl.col("event").replace_strict({"view": 1, "cart": 2, "purchase": 3})
    truth = log.filter(~before).select("user_id", "item_id", grade=grade)
    assert log["time"].max().date() == demo.last_date + dt.timedelta(days=6)

    options = {"sampled": ["uniform:100"], "baselines": True, "fallback": "popular"}
    results = compare(outputs, truth, ["ndcg@10"], seen=log.filter(before), **options)
    knn, svd, als, popular = (results[model]["ndcg@10"] for model in ("knn", "svd", "als", "popular"))
    assert knn > svd > als > popular
    assert results.differences.filter("reversed").select("model", "versus").rows() == [("svd", "als")]
    assert sorted(demo.true_reward, key=demo.true_reward.get) == ["popular", "knn", "svd", "als"]


def test_the_impressions_support_an_estimate(demo, outputs):
    shown = pl.read_parquet(demo.config.parent / "impressions")
    window = shown.filter(pl.col("time").dt.date() >= demo.last_date)
    # Users without history have no list here, and earn a little more through the fallback.
    assert estimate_reward(outputs["knn"], window).value == pytest.approx(demo.true_reward["knn"], rel=0.15)


def test_the_gate_and_the_first_line_follow_the_reward(demo):
    folder = Folder(demo.config.parent)
    assert folder.command("run", "--no-prefect").stdout.startswith("als is best")
    statuses = [
        folder.command("gate", new, "--baseline", old).exit_code
        for new, old in (("als", "knn"), ("knn", "als"))
    ]
    assert statuses == [0, 3]


def test_the_demo_measures_its_curve_and_has_simulated_experiments(demo):
    folder = Folder(demo.config.parent)
    assert not folder.run(demo.last_date).faults
    page = Page(folder)
    values, _, highs = np.array(page.day["curve"]["measured"]).T
    assert values == pytest.approx(LOOKED_AT, rel=0.15)
    assert (page.day["curve"]["source"], highs[-1] < page.day["curve"]["assumed"][-1]) == ("measured", True)
    [clicks] = page.data["experiments"]["kpis"]
    assert clicks["headline"] == "Cannot tell yet which metric predicts clicks."
    assert [test["experiment"] for test in clicks["tests"]] == [
        f"simulated {number}" for number in range(1, 5)
    ]
