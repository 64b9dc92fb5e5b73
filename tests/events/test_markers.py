"""A marker of a missing value is no id of the log, in a new warehouse or an older one."""

import datetime as dt

import duckdb
import polars as pl
import pytest

from eval_core.events import coding
from eval_core.events.store import EventStore
from tests.support.reading import ask, load, log_text, write

DIRTY = [("7.0", "a1", 1), ("8.0", "(not set)", 2), ("(not set)", "a2", 3), ("-1.0", "a1", 4), (9, "NULL", 5)]


def test_markers_are_dropped_counted_and_named(tmp_path):
    write(tmp_path / "logs/1.csv", log_text(*DIRTY, (9, "NULL", 6), (9, "", 7)))
    report, events = load(tmp_path)
    assert events == [("7", "a1", 1)]
    assert (report.counts["rows_without_user"], report.counts["rows_without_item"]) == (2, 4)
    assert report.markers == {"item": {"NULL": 2, "(not set)": 1}, "user": {"(not set)": 1, "-1.0": 1}}
    assert "item is a marker of a missing value: NULL (2), (not set) (1)." in report.marker_notes()[0]

    write(tmp_path / "logs/1.csv", log_text(("7", "a1", 1)))
    assert load(tmp_path)[0].markers == {}


def test_each_file_is_judged_by_its_ids_alone(tmp_path):
    write(tmp_path / "logs/1.csv", log_text((-1, "NA", 1), (-2, "US", 1)))
    write(tmp_path / "logs/2.csv", log_text((-1, "a1", 2), (3, "NA", 2), (3, "a1", 2)))
    assert load(tmp_path)[1] == [("-1", "NA", 1), ("-2", "US", 1), ("3", "a1", 2)]


def test_the_setting_says_which_values_are_markers(tmp_path):
    rows = pl.DataFrame({"user": [0, -1, 2], "item": ["a", "NULL", "?"], "time": dt.datetime(2026, 3, 1)})
    rows.write_parquet(tmp_path / "logs")
    assert load(tmp_path)[1] == [("0", "a", 1), ("2", "?", 1)]
    assert load(tmp_path, missing_ids=[0, "?"])[1] == [("-1", "NULL", 1)]
    assert len(load(tmp_path, missing_ids=[])[1]) == 3


def test_a_marker_is_no_session_and_no_event_id(tmp_path):
    lines = [f"u,a,2026-03-0{day},{key}\n" for day, key in enumerate(["(not set)"] * 2 + ["-1.0"] * 2, 1)]
    write(tmp_path / "logs/1.csv", "user,item,time,key\n" + "".join(lines))
    assert len(load(tmp_path, columns={"session": "key", "id": "key"})[1]) == 4
    assert ask(tmp_path, "select count(session) from events") == [(0,)]


@pytest.mark.parametrize(
    ("sessions", "kept"), [([-1, -2, "NA"], 2), ([-1, 2, "NA"], 1), ([-1, "night", "NA"], 2)]
)
def test_a_doubtful_marker_is_a_session_among_its_kind(tmp_path, sessions, kept):
    write(
        tmp_path / "logs/1.csv",
        "user,item,time,key\n" + "".join(f"u,a,2026-03-01,{key}\n" for key in sessions),
    )
    write(tmp_path / "logs/2.csv", "user,item,time,key\nu,a,2026-03-02,-1\n")
    load(tmp_path, columns={"session": "key"})
    assert ask(tmp_path, "select count(session), count(*) from events") == [(kept, 4)]


def test_a_user_is_forgotten_under_either_spelling(tmp_path):
    write(tmp_path / "logs/1.csv", log_text(*DIRTY))
    load(tmp_path)
    with EventStore(tmp_path / "warehouse") as store:
        assert store.forget_users(["7.00"]).events == 1
        store.commit()
    write(tmp_path / "logs/2.csv", log_text(("7.0", "a", 8), ("guest", "a", 8)))
    assert load(tmp_path)[1] == [("guest", "a", 8)]


def test_a_marker_between_steps_does_not_hide_what_follows_what(folder):
    """Every visit goes from an item to the next, so `follows` is always right."""
    lines = ["user_id,item_id,timestamp"]
    for day in range(1, 5):
        for first in range(6):
            for step, item in enumerate([f"i{first}", "(not set)", f"i{(first + 1) % 6}", "(not set)"]):
                lines.append(f"d{day}u{first},{item},2026-03-0{day} 10:0{step}:00")
    folder.write("log.csv", lines)
    folder.configure(
        '[log]\npath = "log.csv"\n[evaluation]\ntask = "next_item"\nwindow = "1d"\nmetrics = ["mrr@10"]\n'
    )
    folder.run("2026-03-04")
    chosen = "model = 'follows' and metric = 'mrr@10' and segment = 'all' and candidates = 'full'"
    assert folder.sql(f"select value from metrics where {chosen}").item() == 1
    assert folder.sql("select count from data_quality where name = 'rows_without_item'").item() == 48


@pytest.fixture
def older(tmp_path, monkeypatch):
    """A store of format 2 that took every marker for an id. Its two files, which overlap, are gone."""
    root = tmp_path / "older"
    for folder in (root, tmp_path):
        write(folder / "logs/1.csv", log_text(*DIRTY))
        write(folder / "logs/2.csv", log_text((7, "a1", 1), (7, "a3", 6)))
    with monkeypatch.context() as patch:
        patch.setattr(coding, "clean_staged", lambda *_: None)
        assert len(load(root)[1]) == 7
    with duckdb.connect(root / "warehouse/events.duckdb") as store:
        store.execute("update store set format_version = 2")
        store.execute(
            "drop table part_markers; drop table marked_rows; alter table parts drop column has_clean_ids"
        )
        store.execute("alter table parts rename overwrite_unit to unit")
    for file in (root / "logs").iterdir():
        file.unlink()
    return root


@pytest.mark.parametrize("missing_ids", [None, ["NULL"]])
def test_an_older_warehouse_ends_up_as_a_new_one(older, tmp_path, missing_ids):
    load(tmp_path, missing_ids=missing_ids)
    for file in (tmp_path / "logs").iterdir():
        file.unlink()
    expected_report, expected_events = load(tmp_path, missing_ids=missing_ids)
    assert len(expected_events) == (6 if missing_ids else 2)
    for _ in range(2):
        report, events = load(older, missing_ids=missing_ids)
        assert events == expected_events
        assert (report.counts, report.markers) == (expected_report.counts, expected_report.markers)
    digests = "from minutes order by minute"
    assert ask(older, digests) == ask(tmp_path, digests)


def test_an_older_warehouse_loses_no_row_to_a_marker(older):
    first_report, without_markers = load(older)
    assert without_markers == [("7", "a1", 1), ("7", "a3", 6)]

    report, events = load(older, missing_ids=[])
    assert events == sorted([*without_markers, *DIRTY[1:4], ("9", "NULL", 5)])
    assert (report.counts["rows_without_user"], report.counts["rows_without_item"], report.markers) == (
        0,
        0,
        {},
    )
    assert report.counts["rows_read"] == first_report.counts["rows_read"]

    report, events = load(older)
    assert (events, report.counts, report.markers) == (
        without_markers,
        first_report.counts,
        first_report.markers,
    )


def test_a_forgotten_user_leaves_the_rows_that_were_set_aside(older):
    load(older)
    [(user,), *_] = ask(older, "select user_id from marked_rows where outcome = 'rows_without_item'")
    with EventStore(older / "warehouse") as store:
        store.forget_users([user])
        store.commit()
    assert not ask(older, f"from marked_rows where user_id = '{user}'")
    assert user not in {event[0] for event in load(older, missing_ids=[])[1]}
