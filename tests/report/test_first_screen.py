"""The first screen: what it says, and what it warns of."""

import datetime as dt
from dataclasses import replace

import polars as pl
import pytest
from scipy import stats

from eval_core.configuration import read_configuration
from eval_core.pipeline.gating import run_gate
from eval_core.report.first_screen import first_screen
from eval_core.report.head_to_head import pairs
from eval_core.report.notices import notices
from eval_core.report.published_rows import read_published
from eval_core.results.findings import NotAboveRandom
from eval_core.results.view import Frames
from tests.support.report import DATE, Page, shop, user_id


def test_a_clear_winner_is_the_one_to_ship_and_the_terminal_agrees(folder):
    printed = shop(folder, {"fair": 24, "good": 36}).command("run", "--date", DATE, "--no-prefect").stdout
    low, high = stats.ttest_1samp([1] * 12 + [0] * 28, 0).confidence_interval()
    page = Page(folder)
    assert page.answer["title"] == "good is best"
    assert high > 0.4, "The interval is cut where good would score over 1."
    for figure in ("ndcg@10", "0.9", "50.0%", "fair", f"{low / 0.6:+.1%} to {0.4 / 0.6:+.1%}"):
        assert figure in page.answer["evidence"]
    assert f"good is best: {page.answer['evidence'].lower()}" in " ".join(printed.lower().split())
    assert page.answer["advice"] == "Of these models, good is the one to ship, once the gate passes it."
    assert page.notices == "The window is complete, and no model was refused."
    assert page.data["stale_after"] == "2024-03-14T00:00:00+00:00"


@pytest.mark.parametrize(
    ("models", "title", "advice"),
    [
        ({"a": 31, "b": 30}, "a leads, but not clearly", "about 9 windows"),
        ({}, "Only the baselines were scored, and popular leads", "Add a model"),
        ({"broken": 0}, "No model beats popular", "no model is worth shipping"),
    ],
)
def test_nothing_is_to_be_shipped_without_evidence(folder, models, title, advice):
    shop(folder, models).run(DATE)
    page = Page(folder)
    assert page.answer["title"] == title
    assert advice in page.answer["advice"]
    not_above_random = page.results.found(NotAboveRandom)
    assert [finding.model for finding in not_above_random] == ["broken"] * ("broken" in models)
    assert all(str(finding) in page.notices for finding in not_above_random)


def test_one_user_gives_no_certainty(folder):
    shop(folder, {"mine": 1}, users=1, days=1).run(DATE)
    page = Page(folder)
    assert not page.results.answer.is_sure
    assert page.answer["advice"] == page.results.answer.next_step
    assert "too few" in page.answer["advice"]


def test_dropped_rows_unserved_users_and_an_open_window_lead_the_page(folder):
    shop(folder, {"a": 40, "b": 40}, days=1)
    for number, served in enumerate((35, 30)):
        name = f"{number}/{DATE}.parquet"
        folder.write(name, pl.read_parquet(folder.path / name).head(served))
    folder.write("log.csv", [*(folder.path / "log.csv").read_text().splitlines(), f",old,{DATE}"])
    folder.configure(folder.config.read_text().replace("1d", "2d")).run(DATE)
    page = Page(folder)
    assert page.answer["advice"].startswith("Wait before you ship")
    window, dropped, unserved = (notice["text"] for notice in page.day["notices"])
    assert "the log ends on 2024-03-10" in window
    assert dropped == "1 log row (1.2%) has no user id and was dropped."
    assert unserved.startswith("b: 10 scored users (25.0%) have no list and score 0.")
    assert unserved.endswith(" a (5, or 12.5%).")
    assert page.day["warning"] == "Read 3 warnings before you rely on this answer."


def test_a_leader_that_the_gate_failed_is_held_back_until_it_changes(folder):
    shop(folder, {"thin": 200, "fair": 136}, users=200)
    file = folder.path / f"0/{DATE}.parquet"
    lists = pl.read_parquet(file)
    lists.head(150).write_parquet(file)
    folder.configure(
        folder.config.read_text().replace("[models.thin]", '[models.thin]\nfallback = "popular"')
    )
    folder.run(DATE)
    run_gate(read_configuration(folder.config), "thin", "fair", date=DATE)
    page = Page(folder)
    assert page.answer["title"] == "thin is best"
    assert page.answer["advice"] == "Do not ship thin yet: the gate did not pass it against fair."
    assert "The gate failed thin against fair." in page.notices
    [reason] = page.data["verdicts"][0]["reasons"]
    assert [reason] == folder.sql("select reasons from verdicts").item().to_list()
    assert f"itself serves 150 users on {DATE}, and the baseline 200" in reason

    lists.write_parquet(file)
    folder.run(DATE)
    assert (
        Page(folder).answer["advice"] == "Of these models, thin is the one to ship, once the gate passes it."
    )
    run_gate(read_configuration(folder.config), "thin", "fair", date=DATE)
    assert Page(folder).answer["advice"] == "Of these models, thin is the one to ship."


def test_a_model_with_sampled_results_only_is_shown_but_not_ranked(folder):
    shop(folder, {}, '[models.sets]\npath = "{date}.csv"\ncandidates = "uniform:5"\n')
    rows = [(user_id(user), f"0-{(user + step) % 20}", -step) for user in range(40) for step in range(6)]
    folder.write(f"{DATE}.csv", pl.DataFrame(rows, ["user_id", "item_id", "score"], orient="row"))
    assert not folder.run(DATE).faults
    page = Page(folder)
    assert "The standings leave out sets, for lack of results over the full catalogue." in page.notices
    assert page.answer["advice"] is None
    assert "sets" in {model["name"] for model in page.data["models"]}
    assert [part["estimates"]["sets"] for part in page.day["sampled"] if "sets" in part["estimates"]] == [[1]]


def test_a_fall_below_the_recent_range_is_a_notice(folder):
    shop(folder, {"mine": 24}).run(DATE)
    rows = read_published(folder.warehouse, None)
    dates = [DATE - dt.timedelta(back) for back in range(1, 8)]
    runs = pl.concat(rows.trend_runs.with_columns(date=date) for date in dates)
    history = pl.concat(rows.history.with_columns(date=date, value=0.9) for date in dates)
    [run] = rows.runs
    rows = replace(rows, trend_runs=runs, history=history)
    assert [notice.text for notice in notices(run, rows)] == [
        "mine fell to 0.6000, clearly below its usual 0.9000."
    ]
    # As for the alert, a window that has not ended is no fall.
    early = replace(run, facts={**run.facts, "finished_at": run.facts["window_start"]})
    assert not any("fell" in notice.text for notice in notices(early, rows))


def test_a_clear_gap_in_reward_decides_on_the_first_screen_and_head_to_head(folder):
    shop(folder, {"good": 36, "fair": 24}).run(DATE)
    rows = [("good", None, 0.2, 0.1, 0.3), ("fair", None, 0.5, 0.4, 0.6), ("good", "fair", -0.3, -0.4, -0.2)]
    exposure = pl.DataFrame(rows, ["model", "versus", "value", "low", "high"], orient="row")
    [run] = read_published(folder.warehouse, None).runs
    tables = Frames({**run.results.tables.by_name, "exposure": exposure})
    run = replace(run, results=replace(run.results, tables=tables))
    assert first_screen(run)["advice"] == "Of these models, fair is the one to ship, once the gate passes it."
    assert pairs(run)[0]["gap"].startswith(
        "fair clearly earns more reward, and the reward decides. In the log, good"
    )
    assert pairs(run)[0]["metrics"]["estimated reward per request"] == [0.3, 0.2, 0.4, "fair"]


def test_what_buying_again_misses_and_gains_on_online_retail_is_told_unasked(folder, public_data):
    assert folder.command("init", public_data / "online-retail/onlineretail.csv.gz").exit_code == 0
    folder.configure(folder.config.read_text().replace('seen = "exclude"', 'seen = "keep"')).run("2011-11-01")
    page = Page(folder)
    assert page.answer["winner_differs"]
    reasons = " ".join(page.pair(*page.answer["pair"])["reasons"])
    assert "new to their user, repeat finds 0 and" in reasons
    assert "repeat gains most on the item POSTAGE" in reasons
