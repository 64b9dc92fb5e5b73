from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from eval_core.configuration.log import LogOptions
from eval_core.errors import InputError
from eval_core.events.store import EventStore
from tests.support.reading import ask, load, log_text, write

A, B, SECRET = ("u", "a", 1), ("u", "b", 2), ("someone-private", "c", 3)


def minutes(root):
    load(root, on_overwrite="replace")
    with EventStore(root / "warehouse") as store:
        return store.connection.execute("from minutes order by minute").fetchall()


def test_without_a_commit_there_is_no_warehouse(tmp_path):
    write(tmp_path / "log.csv", log_text(A))
    with EventStore(tmp_path / "deep/warehouse") as store:
        store.load(LogOptions(path="log.csv"), tmp_path, "UTC")
    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]


def test_without_a_commit_nothing_changes(tmp_path):
    write(tmp_path / "logs/1.csv", log_text(A))
    load(tmp_path)
    write(tmp_path / "logs/2.csv", log_text(B))
    with EventStore(tmp_path / "warehouse") as store:
        store.load(LogOptions(path="logs"), tmp_path, "UTC")
    assert ask(tmp_path, "select item_id from events") == [("a",)]


def test_writers_take_turns_even_when_one_removes_the_warehouse(tmp_path):
    write(tmp_path / "logs/1.csv", log_text(A))

    def visit(number):
        return load(tmp_path)[0].files_read if number > 3 else len(ask(tmp_path, "from forgotten_users"))

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(visit, range(7))) == 1


def test_a_newer_format_is_refused(tmp_path):
    with EventStore(tmp_path / "warehouse") as store:
        store.connection.execute("update store set format_version = 99")
        store.commit()
    with pytest.raises(InputError, match="Upgrade"):
        ask(tmp_path, "from events")


def test_minutes_follow_the_events_and_not_their_files(tmp_path):
    other = ("v", "b", 1)
    write(tmp_path / "one/logs/1.csv", log_text(A, other, B))
    write(tmp_path / "two/logs/1.csv", log_text(B, other))
    last = write(tmp_path / "two/logs/2.csv", log_text(A))
    before = minutes(tmp_path / "two")
    assert before == minutes(tmp_path / "one")
    assert [row[:2] for row in before] == [(datetime(2026, 3, 1), 2), (datetime(2026, 3, 2), 1)]
    write(last, log_text(("u", "z", 1)))
    assert [row in before for row in minutes(tmp_path / "two")] == [False, True]


def test_a_forgotten_user_leaves_no_trace_and_stays_out(tmp_path):
    write(tmp_path / "logs/1.csv", log_text(A, SECRET) + f"{SECRET[0]},broken\n")
    load(tmp_path, max_malformed=0.5)
    with EventStore(tmp_path / "warehouse") as store:
        erased = store.forget_users([SECRET[0]])
        store.scrub()
    assert (erased.events, erased.first_time) == (1, datetime(2026, 3, 3))
    write(tmp_path / "logs/2.csv", log_text(B, SECRET) + f"{SECRET[0]},broken again\n")
    report, events = load(tmp_path, max_malformed=0.5)
    assert (events, report.counts["rows_forgotten"], report.counts["rows_read"]) == ([A, B], 2, 6)
    assert not any(SECRET[0].encode() in path.read_bytes() for path in (tmp_path / "warehouse").iterdir())


def test_a_forgotten_file_stays_out_until_it_is_mended(tmp_path):
    write(tmp_path / "logs/1.csv", log_text(A))
    bad = write(tmp_path / "logs/2.csv", log_text(SECRET))
    load(tmp_path)
    with EventStore(tmp_path / "warehouse") as store:
        assert store.forget_file("logs/2.csv", tmp_path).last_time == datetime(2026, 3, 3)
        with pytest.raises(InputError, match="no such file"):
            store.forget_file("logs/3.csv", tmp_path)
        store.commit()
    bad.rename(bad.with_name("renamed.csv"))
    assert load(tmp_path)[1] == [A]
    write(bad, log_text(B))
    assert load(tmp_path)[1] == [A, B]
