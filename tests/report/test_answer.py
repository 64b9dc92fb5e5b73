import datetime as dt
from dataclasses import replace

import polars as pl
import pytest
from scipy import stats

from eval_core.report.notices import notices
from eval_core.report.page import render
from eval_core.report.reading import read_results
from tests.support.report import DATE, Page, shop, user_id


@pytest.mark.parametrize("models", [{"good": 36, "fair": 24}, {"fair": 24, "good": 36}])
def test_a_clear_winner_comes_with_its_gap_and_a_paired_interval(folder, models):
    shop(folder, models).run(DATE)
    low, high = stats.ttest_1samp([1] * 12 + [0] * 28, 0).confidence_interval()
    text = Page(folder).text("answer")
    assert (
        "good is best on ndcg@10 It scores 0.9000: 50.0% above fair, and 4.0 times as much as popular."
        in text
    )
    assert f"unlikely to be chance: its 95% interval is {low:+.4f} to {high:+.4f}" in text
    assert "The window is complete" in text


@pytest.mark.parametrize(
    ("models", "title"),
    [
        ({"a": 31, "b": 30}, "a leads on ndcg@10, but not clearly"),
        ({"a": 30, "b": 30}, "a is level with b"),
        ({}, "Only the baselines were scored"),
    ],
)
def test_no_winner_is_named_without_evidence(folder, models, title):
    shop(folder, models).run(DATE)
    assert title in Page(folder).text("answer")


def test_a_broken_model_does_not_look_good(folder):
    shop(folder, {"broken": 0}).run(DATE)
    text = Page(folder).text("answer")
    assert "No model beats popular" in text
    assert "Not clearly above random: broken" in text
    assert "The window is complete" not in text


def test_one_user_on_one_date_claims_no_certainty_and_says_how_to_get_more(folder):
    shop(folder, {"mine": 1}, users=1, days=1).run(DATE)
    page = Page(folder)
    assert "One user is too few" in page.text("answer")
    assert "--until" in page.text("trend")
    assert "earlier date" in page.text("change")
    assert "[impressions]" in page.text("exposure")
    assert "nightrank gate" in page.text("verdicts")


def test_dropped_rows_unserved_users_and_an_open_window_lead_the_page(folder):
    shop(folder, {"a": 40, "b": 40}, days=1)
    for number, served in enumerate((35, 30)):
        folder.write(name := f"{number}/{DATE}.parquet", pl.read_parquet(folder.path / name).head(served))
    folder.write("log.csv", [*(folder.path / "log.csv").read_text().splitlines(), f",old,{DATE}"])
    folder.configure(folder.config.read_text().replace("1d", "2d")).run(DATE)
    text = Page(folder).text("answer")
    assert "Provisional: the window is incomplete, as the log ends on 2024-03-10." in text
    assert "1 (1.2%) log rows have no user" in text
    assert "b: 10 (25.0%) scored users have no list, and score 0. This also affects a." in text


def test_a_model_with_sampled_results_only_is_shown_but_not_ranked(folder):
    shop(folder, {}, '[models.sets]\npath = "{date}.csv"\ncandidates = "uniform:5"\n')
    rows = [(user_id(user), f"0-{(user + step) % 20}", -step) for user in range(40) for step in range(6)]
    folder.write(f"{DATE}.csv", pl.DataFrame(rows, ["user_id", "item_id", "score"], orient="row"))
    assert not folder.run(DATE).faults
    page = Page(folder)
    assert "No model ranked the full catalogue" in page.text("answer")
    assert "sets – 1.0000" in page.text("sampled")


def test_results_turn_stale_three_days_after_their_window(folder):
    shop(folder, {}).run(DATE)
    results, overdue = read_results(folder.warehouse, None), dt.datetime(2024, 3, 14, tzinfo=dt.UTC)
    assert '+00:00" hidden>' in render(results, overdue - dt.timedelta(minutes=1))
    assert '+00:00">' in render(results, overdue)


def test_a_fall_below_the_recent_range_is_a_notice(folder):
    shop(folder, {"mine": 24}).run(DATE)
    results = read_results(folder.warehouse, None)
    nights = [results.history.with_columns(date=DATE - dt.timedelta(back), value=0.9) for back in range(1, 8)]
    [notice] = notices(replace(results, history=pl.concat(nights)))
    assert notice.text == "mine fell to 0.6000, clearly below its usual 0.9000."
