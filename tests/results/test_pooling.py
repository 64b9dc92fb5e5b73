"""Which dates `run` pools for its first line."""

import datetime as dt

import polars as pl
import pytest

from tests.support.report import DATE, shop

DAYS = [DATE + dt.timedelta(days=day) for day in range(3)]


def first_lines(folder, last=DAYS[-1]):
    printed = folder.command("run", "--date", DATE, "--until", last, "--no-prefect").stdout
    return printed.partition("\n\n")[0]


def test_the_pool_decides_and_not_the_last_date(folder):
    shop(folder, {"steady": 30, "lucky": 5}, days=3)
    rows = [(f"private-{user}", f"2-{user % 20}", 1) for user in range(40)]
    folder.write(f"1/{DAYS[2]}.parquet", pl.DataFrame(rows, ["user_id", "item_id", "rank"], orient="row"))
    answer = first_lines(folder)
    assert answer.startswith(
        f"steady is best (3 windows pooled, {DATE} to {DAYS[2]}): its ndcg@10 is 0.7500, 80.0% above"
    )
    assert folder.command("run", "--date", DAYS[2], "--no-prefect").stdout.startswith("lucky is best:")


@pytest.mark.parametrize(
    ("since", "words"),
    [
        (DAYS[1], f"(2 windows pooled, {DAYS[1]} to {DAYS[2]})"),
        (DAYS[2], f"new is best (on {DAYS[2]} alone)"),
    ],
)
def test_models_are_never_compared_on_different_dates(folder, since, words):
    shop(folder, {"old": 20, "new": 35}, days=3)
    answer = first_lines(folder.configure(f"{folder.config.read_text()}from = {since}\n"))
    assert words in answer
    assert (f"This leaves out 1 date: {DAYS[0]}." in answer) == (since == DAYS[1])


def test_overlapping_windows_count_their_days_once(folder):
    shop(folder, {"old": 20, "new": 35}, days=3).configure(folder.config.read_text().replace("1d", "2d"))
    night = folder.run(*DAYS)
    assert [window.date for window in night.pooled.windows] == DAYS[:2]  # The last is provisional.
    assert night.pooled.results.windows == 1.5
