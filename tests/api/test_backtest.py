"""`Backtest`: the command's numbers and verdict, in Python."""

import datetime as dt
import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

from eval_core import Backtest, Input, InputError, Recipe
from eval_core.api import configured
from tests.pipeline.gating.test_tasks import with_task
from tests.support import tastes
from tests.support.project import Folder, nightrank
from tests.support.tastes import DATE, gate

pytestmark = pytest.mark.xdist_group("backtest")

DATES = [dt.date(2025, 3, day) for day in (16, 23, 30)]
RECIPE = """
import polars as pl

def shelf(history, length=20):
    users = history.select(pl.col("user_id").unique())
    place = pl.col("user_id").str.slice(-1).cast(int) * 40 + pl.col("rank")
    return users.join(pl.LazyFrame({"rank": range(1, length + 1)}), how="cross").with_columns(item_id=place)
"""
MORE = """
fallback = "popular"
[evaluation]
metrics = ["ndcg@10", "recall@20", "coverage@10"]
[gate]
guards = ["recall@20", { metric = "ndcg@10", segment = "popularity=tail", margin = 0.3 }]
"""
DECLARED = (
    '[models.shelf]\nrecipe = "backtest_recipes:shelf"\nparams = { length = 15 }\nfallback = "popular"\n'
)
namespace = {}
exec(RECIPE, namespace)
shelf = namespace["shelf"]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tastes.write(Folder(tmp_path_factory.mktemp("backtest")), MORE)
    folder.write("backtest_recipes.py", [RECIPE])
    return folder.configure(folder.config.read_text().replace("03-28", "03-01").replace("03-29", "03-01"))


@pytest.fixture(scope="module")
def backtest(project):
    backtest = Backtest.from_configuration(project.config, DATE, windows=3)
    backtest.gate("new", "old")
    assert not project.warehouse.exists()
    return backtest


def assert_same_verdict(in_python, of_command):
    for key in ("verdict", "may_ship", "reasons", "date", "windows_needed", "margin_supported", "rules"):
        assert in_python[key] == of_command[key], key
    for key in ("checks", "windows"):
        assert in_python[key] == [pytest.approx(figures, abs=1e-12) for figures in of_command[key]]


@pytest.mark.parametrize(
    ("candidate", "baseline", "verdict"),
    [("new", "old", "pass"), ("old", "new", "fail"), ("new", "popular", "pass"), ("new", "nwe", "invalid")],
)
def test_the_gate_equals_the_command(project, backtest, candidate, baseline, verdict):
    in_python = backtest.gate(candidate, baseline)
    assert (in_python.verdict, bool(in_python)) == (verdict, verdict == "pass"), in_python
    assert_same_verdict(
        in_python.as_dict(), gate(project, "--windows", 3, model=candidate, baseline=baseline)
    )


def test_a_recipe_in_python_is_judged_as_the_same_one_in_the_configuration(project):
    file = project.write("with_recipe.toml", [project.config.read_text(), DECLARED])
    options = ("--date", DATE, "--windows", 2, "--margin", 0.2, "--json", "-c", file)
    of_command = json.loads(nightrank("gate", "shelf", "--baseline", "new", *options).stdout)
    assert len(of_command["checks"]) > 3
    backtest = Backtest.from_configuration(file, DATE, windows=2)
    by_date = {split.date: shelf(split.history, 15) for split in backtest.splits}
    for candidate in (by_date, dict.fromkeys(DATES, "shelf"), Recipe(shelf, length=15)):
        verdict = backtest.gate(candidate, "new", margin=0.2)
        assert_same_verdict(verdict.as_dict(), of_command)
    assert "shelf(length=15) against new over 2 windows" in repr(verdict)


@pytest.mark.parametrize(
    "evaluation", ['task = "next_item"\nrequests = "all"', 'task = "related_items"\naverage = "request"']
)
def test_tasks_with_several_requests_pool_as_the_gate_does(folder, evaluation):
    with_task(folder, evaluation).configure(folder.config.read_text().replace(DATE, "2025-03-01"))
    backtest = Backtest.from_configuration(folder.config, DATE, windows=2)
    of_command = gate(folder, "--windows", 2)
    assert_same_verdict(backtest.gate("new", "old").as_dict(), of_command)
    comparison = backtest.compare(metrics=["ndcg@10"], baselines=False)
    check = of_command["checks"][0]
    assert (comparison["new"]["ndcg@10"], comparison.differences["difference"].item()) == pytest.approx(
        (check["candidate"], check["baseline"] - check["candidate"])
    )


def test_a_model_without_a_training_cutoff_never_passes(backtest):
    verdict = backtest.gate(tastes.lists(), "old")
    assert (
        verdict.verdict,
        "Nothing says where the candidate's training data ends" in verdict.reasons[0],
    ) == ("invalid", True)
    assert "no model for 2025-03-16" in backtest.gate({DATES[2]: tastes.lists()}, "old").reasons[0]
    truths = {
        split.date: split.truth.select("user_id", "item_id", score="grade") for split in backtest.splits
    }
    assert "max_gain" in backtest.gate(truths, "new").reasons[0]


def test_pooled_values_and_intervals_are_those_of_each_users_windows(backtest):
    comparison = backtest.compare({"new": "new", "old": "old"})
    assert list(comparison.by_date) == backtest.dates == DATES
    rows = comparison.per_user.filter(candidates="full").pivot(
        "model", index=["date", "user_id"], values="ndcg@10"
    )

    def clustered(value):
        by_user = rows.group_by("user_id").agg(sum=value.sum(), windows=pl.len())
        sums, windows = by_user["sum"].to_numpy(), by_user["windows"].to_numpy()
        mean = sums.sum() / windows.sum()
        return mean, *stats.ttest_1samp(
            mean + (sums - mean * windows) / windows.mean(), 0
        ).confidence_interval()

    of_new = comparison["new"].summary.filter(candidates="full", metric="ndcg@10")
    assert of_new["value", "ci_low", "ci_high"].row(0) == pytest.approx(clustered(pl.col("new")))
    assert of_new["users"].item() == rows["user_id"].n_unique()
    difference = comparison.differences.filter(metric="ndcg@10")["difference", "ci_low", "ci_high"].row(0)
    assert difference == pytest.approx(clustered(pl.col("new") - pl.col("old")))
    coverages = [result["coverage@10"] for result in comparison["new"].by_date.values()]
    assert comparison["new"]["coverage@10"] == pytest.approx(np.mean(coverages), rel=0.01)
    assert comparison.summary.filter(metric="coverage@10")["worst"].is_null().all()
    assert str(comparison.answer) in repr(comparison)


def test_run_leads_with_the_answer_of_the_backtest(project, backtest):
    printed = project.command(
        "run", "--date", DATES[0], "--until", DATE, "--every", "7d", "--no-prefect", "--verbose"
    ).stdout
    comparison = backtest.compare()
    assert printed.splitlines()[0] == comparison.answer.headline
    assert "(3 windows pooled, 2025-03-16 to 2025-03-30)" in comparison.answer.headline
    [pooled_row] = [line for line in printed.splitlines() if line.startswith("pooled")]
    assert f"{comparison['old']['ndcg@10']:.4f}" in pooled_row


def test_splits_are_cut_once_and_recipes_share_one_reading_of_the_log(project, monkeypatch):
    calls = []
    for name in ("open_project", "split_log"):
        real = getattr(configured, name)
        monkeypatch.setattr(
            configured, name, lambda *given, name=name, real=real: calls.append(name) or real(*given)
        )
    backtest = Backtest.from_configuration(project.config, DATE, windows=2)
    backtest.compare({"short": Recipe(shelf, length=5)}, baselines=True)
    backtest.gate(Recipe(shelf), Recipe(shelf, length=10))
    backtest.splits[0].evaluate(Recipe(shelf))
    assert calls == ["open_project", "split_log", "split_log", "open_project"]


def test_a_frame_of_events_needs_no_configuration(backtest, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    events = Input(tastes.events().rename({"user_id": "who"}).to_pandas(), columns={"user": "who"})
    given = Backtest(events, windows=3, metrics=["ndcg@10"], gate={"margin": 0.1})
    models = {"long": Recipe(shelf), "short": Recipe(shelf, length=5)}
    assert_frame_equal(given.compare(models).summary, backtest.compare(models, ["ndcg@10"]).summary)
    verdict = given.gate(models["short"], models["long"])
    assert (verdict.verdict, verdict.rules.margin) == ("fail", 0.1)
    assert not list(tmp_path.iterdir())


def test_frames_stand_for_the_files_of_other_tables():
    events = tastes.events().rename({"item_id": "what"}).with_columns(event=pl.lit("view"))
    stock = pl.DataFrame({"item_id": range(200), "is_sold": True})
    backtest = Backtest(
        events,
        columns={"item": "what"},
        catalogue={"path": stock.lazy(), "where": "item_id < 100"},
        segments=events.select("user_id", plan=pl.lit("gold")).unique(),
        outcomes={"nothing": {"sql": "0 * count(*)"}},
    )
    assert len(backtest.splits[0].catalogue) == 100
    comparison = backtest.compare(
        {"shelf": Recipe(shelf)}, ["cg(outcome=nothing)@10"], baselines=iter(["popular"])
    )
    assert ("No two models can be compared" in repr(comparison), comparison.findings[0].kind) == (
        True,
        "no_value",
    )


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"windows": 9}, "Ask for at most 4"),
        ({"windows": "7d"}, "The setting `window` is their length"),
        ({"windwo": "7d"}, "no setting 'windwo'. Did you mean 'window'"),
        ({"date": "2025-04-03"}, "is incomplete"),
    ],
)
def test_bad_settings_are_refused(settings, words):
    with pytest.raises(InputError, match=words):
        Backtest(tastes.events(), **settings)
