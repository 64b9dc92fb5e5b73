"""Which windows are complete, and which date is taken when none is named."""

import datetime as dt

import polars as pl
import pytest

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
    [(100, 49, "2024-02-06 has 49 events, and its weekday usually has 100"), (100, 50, None), (99, 0, None)],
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
