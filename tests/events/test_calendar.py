"""Which windows are complete, and which date is taken when none is named."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

from eval_core.configuration import read_configuration
from eval_core.pipeline.project import open_project

TODAY = dt.datetime.now(dt.UTC).date()


def run(folder, events_by_day, *dates):
    rows = [(f"u{n}", f"{day}-{n % 5}", day) for day, count in events_by_day.items() for n in range(count)]
    folder.write("log.parquet", pl.DataFrame(rows, schema=["user", "item", "time"], orient="row"))
    night = folder.configure('[log]\npath = "log.parquet"\n[evaluation]\nwindow = "2d"').run(*dates)
    return night.runs[0].facts if night.runs else night.faults[0]


def steady(count, days=40, last=dt.date(2024, 2, 9)):
    return {last - dt.timedelta(days=back): count for back in range(days)}


@pytest.mark.parametrize(
    ("usual", "on_the_day", "cause"),
    [(100, 49, "2024-02-06 has 49 events, while its weekday usually has 100"), (100, 50, None), (3, 0, None)],
)
def test_a_thin_day_makes_results_provisional(folder, usual, on_the_day, cause):
    facts = run(folder, steady(usual) | {dt.date(2024, 2, 6): on_the_day}, "2024-02-05")
    assert facts["incomplete_because"] == cause
    assert folder.sql("select distinct provisional from metrics").item() == bool(cause)


def test_a_log_that_stops_early(folder):
    assert run(folder, steady(3), "2024-02-09")["incomplete_because"] == "the log ends on 2024-02-09"


def test_the_default_date_passes_over_a_half_exported_day(folder):
    assert run(folder, steady(120) | {dt.date(2024, 2, 9): 10})["date"] == dt.date(2024, 2, 7)


def test_future_events_are_set_aside_and_an_open_window_is_provisional(folder):
    log = steady(3, last=TODAY) | {TODAY + dt.timedelta(days=400): 2}
    assert run(folder, log, TODAY)["incomplete_because"] == "it has not ended yet"
    assert folder.sql("select count from data_quality where name = 'events_in_future'").item() == 2
    assert run(folder, log)["complete"]


def test_a_log_shorter_than_the_window(folder):
    assert "no complete window of 2 days" in run(folder, steady(3, days=1))


WEEK = '[log]\npath = "log.parquet"\n{closed}\n[evaluation]\nwindow = "7d"'


def cause_of(folder, times, date, closed=""):
    rows = [(f"u{n % 50}", str(time), time) for n, time in enumerate(times)]
    folder.write("log.parquet", pl.DataFrame(rows, schema=["user", "item", "time"], orient="row"))
    with open_project(read_configuration(folder.configure(WEEK.format(closed=closed)).config)) as project:
        return project.window(dt.date.fromisoformat(date)).incomplete_because


def trade(days, a_day=60, seed=0):
    """Poisson events at any hour of each day, counted from Monday 1 January 2024."""
    random, first = np.random.default_rng(seed), dt.datetime(2024, 1, 1)
    seconds = [day * 86400 + random.integers(86400, size=random.poisson(a_day)) for day in days]
    return [first + dt.timedelta(seconds=int(second)) for second in np.concatenate(seconds)]


def test_five_missing_days_in_a_young_log_are_a_hole(folder):
    assert "2024-01-05 has 0 events" in cause_of(folder, trade([0, 1, 2, 3, 9, 10]), "2024-01-04")


def test_an_empty_day_is_a_hole_unless_the_shop_is_closed(folder):
    times = trade(day for day in range(40) if day != 31)
    assert "2024-02-01 has 0 events" in cause_of(folder, times, "2024-01-29")
    assert cause_of(folder, times, "2024-01-29", "closed = [2024-02-01]") is None
    assert cause_of(folder, trade(day for day in range(40) if day % 7 != 5), "2024-01-29") is None


def test_a_log_that_stops_in_the_afternoon_is_incomplete_unless_it_always_does(folder):
    times = trade(range(35))
    cut = [time for time in times if time < dt.datetime(2024, 2, 4, 17)]
    assert f"the log stops at {max(cut):%H:%M} on 2024-02-04" in cause_of(folder, cut, "2024-01-29")
    assert cause_of(folder, [time for time in times if time.hour < 17], "2024-01-29") is None


@pytest.mark.parametrize("a_day", [2, 10, 200])
def test_chance_alone_makes_no_hole(folder, a_day):
    assert cause_of(folder, trade(range(38), a_day), "2024-01-29") is None


def test_a_log_may_end_before_a_weekday_only_if_that_was_empty_twice(folder):
    times = trade(day for day in range(20) if day % 7 != 6)
    assert cause_of(folder, times, "2024-01-15") is None
    early = [time for time in times if time < dt.datetime(2024, 1, 14)]
    assert cause_of(folder, early, "2024-01-08") == "the log ends on 2024-01-13"
