import gzip
import json
import shutil
from datetime import datetime

import polars as pl
import pytest

from eval_core.errors import InputError
from eval_core.events.store import EventStore
from tests.support.reading import ask, load, log_text, write

A, B, C = ("u", "a", 1), ("u", "b", 2), ("v", "c", 3)


@pytest.fixture
def logs(tmp_path):
    """A folder of logs, of which 1.csv is loaded."""
    write(tmp_path / "logs/1.csv", log_text(A, B))
    load(tmp_path)
    return tmp_path / "logs"


def test_only_a_new_file_is_read(logs):
    write(logs / "2.csv", log_text(C))
    write(logs / "empty.csv", "")
    report, events = load(logs.parent)
    assert (report.files_read, report.files_unchanged, events) == (1, 1, [A, B, C])


def test_a_copy_is_not_loaded_twice_even_compressed(logs):
    write(logs / "0.csv.gz", gzip.compress((logs / "1.csv").read_bytes()))
    report, events = load(logs.parent)
    assert (report.files_read, events, report.time_format) == (0, [A, B], "ISO 8601")


def test_a_copied_project_reads_nothing(logs, tmp_path_factory):
    copy = shutil.copytree(logs.parent, tmp_path_factory.mktemp("elsewhere") / "project")
    report, events = load(copy)
    assert (report.files_read, events) == (0, [A, B])


def test_a_file_may_grow(logs):
    write(logs / "1.csv", log_text(C, B, A))
    assert load(logs.parent)[1] == [A, B, C]


@pytest.mark.parametrize(("choice", "expected"), [("append", [A, B, C]), ("replace", [B, C])])
def test_an_overwritten_file_needs_a_choice(logs, choice, expected):
    write(logs / "1.csv", log_text(B, C))
    with pytest.raises(InputError, match="on_overwrite"):
        load(logs.parent)
    report, events = load(logs.parent, on_overwrite=choice)
    assert (events, report.counts["rows_read"]) == (expected, len(expected))
    assert load(logs.parent)[1] == expected


def test_a_rotated_file_keeps_its_events_beside_late_ones(logs):
    (logs / "1.csv").unlink()
    assert load(logs.parent)[1] == [A, B]
    write(logs / "2.csv", log_text(("w", "late", 1), C))
    assert load(logs.parent)[1] == [A, B, C, ("w", "late", 1)]


def test_a_cumulative_export_under_a_new_name_replaces_the_last(logs):
    (logs / "1.csv").unlink()
    write(logs / "2.csv", log_text(A, B, C))
    assert load(logs.parent)[1] == [A, B, C]


def test_a_partition_rewritten_under_new_names(tmp_path):
    old = write(tmp_path / "logs/date=2026-03-01/part-0-aaa.csv", "user,item\nu,a\n")
    write(tmp_path / "logs/date=2026-03-02/part-0-aaa.csv", "user,item\nu,a\n")
    load(tmp_path)
    old.unlink()
    write(old.with_name("part-0-bbb.csv"), "user,item\nv,b\n")
    write(old.with_name("part-1-bbb.csv"), "user,item\nv,c\n")
    with pytest.raises(InputError, match="date=2026-03-01/ has changed and lacks 1 "):
        load(tmp_path, overwrite_unit="folder")
    report, events = load(tmp_path, overwrite_unit="folder", on_overwrite="replace")
    assert events == [("u", "a", 2), ("v", "b", 1), ("v", "c", 1)]
    assert report.removed == {"logs/date=2026-03-01/": 1}


def test_a_changed_filter_takes_effect_unless_the_source_is_gone(logs):
    assert load(logs.parent, where="item = 'a'")[1] == [A]
    (logs / "1.csv").unlink()
    with pytest.raises(InputError, match="cannot be read again"):
        load(logs.parent)


def test_a_changed_zone_takes_effect(logs):
    assert load(logs.parent, timezone="Asia/Tokyo")[1] == [("u", "a", 28), ("u", "b", 1)]


def test_a_changed_path_takes_effect_unless_the_source_is_gone(logs):
    other = write(logs.parent / "other.csv", log_text(C))
    assert load(logs.parent, "other.csv")[1] == [C]
    other.unlink()
    with pytest.raises(InputError, match="no such file"):
        load(logs.parent, "other.csv")
    with pytest.raises(InputError, match="would be lost"):
        load(logs.parent)


def test_every_row_is_accounted_for(tmp_path):
    lines = [
        "user,item,time,rating",
        "u,a,2026-03-01,1",
        "",
        "u,a",
        ",a,never,1",
        "u,,2026-03-01,1",
        'u,"two\nlines",never,1',
        "u,a,2026-03-01,good",
        "bot,a,2026-03-01,1",
        ",,,",
    ]
    write(tmp_path / "logs/1.csv", "\n".join(lines))
    where = "user is distinct from 'bot'"
    with pytest.raises(InputError, match=r"1.csv, line 4: the row has fewer than 4 fields. 3 of 7"):
        load(tmp_path, where=where)
    assert load(tmp_path, where=where, max_malformed=0.5)[0].counts == {
        "rows_read": 7,
        "rows_malformed": 3,
        "rows_without_user": 1,
        "rows_without_item": 1,
        "rows_filtered": 1,
        "rows_forgotten": 0,
        "rows_repeated": 0,
        "events": 1,
    }
    assert ask(tmp_path, "select line, text from kept_aside order by line") == [
        (4, "u,a"),
        (7, 'u,"two'),
        (9, "u,a,2026-03-01,good"),
    ]


def test_a_broken_json_line_is_kept_aside(tmp_path):
    write(
        tmp_path / "logs/1",
        '{"user": "u", "item": "a", "ts": "2026-03-01"}\n{"user": "u", "it\n\n{"user": "u", "item": "b"}',
    )
    report, events = load(tmp_path, max_malformed=0.7)
    assert (events, report.counts["rows_read"]) == ([A], 3)
    assert ask(tmp_path, "select line, reason[:29] from kept_aside order by 1") == [
        (2, "the line is not a JSON object"),
        (4, "column 'ts' is empty or not a"),
    ]


def test_ids_change_only_in_a_column_of_whole_numbers(tmp_path):
    write(
        tmp_path / "logs/1.csv",
        log_text(*[(7, 7, 1)] * 3_000, ("42.0", "1.0", 2), ("NA", 1, 3), (8, "NA", 4), (8, "x", 4)),
    )
    report, events = load(tmp_path)
    assert set(events) == {("7", "7", 1), ("42", "1.0", 2), ("8", "NA", 4), ("8", "x", 4)}
    assert report.counts["rows_without_user"] == 1


def test_float_ids_in_parquet(tmp_path):
    frame = pl.DataFrame({"user": [42.0, float("nan"), 1.5], "item": "a", "time": datetime(2026, 3, 1)})
    frame.write_parquet(tmp_path / "logs")
    report, events = load(tmp_path, max_malformed=0.5)
    assert (events, report.counts["rows_without_user"], report.counts["rows_malformed"]) == (
        [("42", "a", 1)],
        1,
        1,
    )


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
def test_a_time_with_a_zone_is_not_shifted_again(tmp_path, unit):
    time = pl.Series([datetime(2026, 3, 1)]).cast(pl.Datetime(unit, "UTC"))
    pl.DataFrame({"user": "u", "item": "a", "time": time}).write_parquet(tmp_path / "logs")
    assert load(tmp_path, timezone="Asia/Tokyo")[1] == [A]


def test_another_file_does_not_settle_day_and_month(tmp_path):
    write(tmp_path / "logs/1.csv", "user;item;time;rating\nu;b;13/03/2026;4\n")
    load(tmp_path)
    (tmp_path / "logs/1.csv").unlink()
    write(tmp_path / "logs/2.csv", "user;item;time;rating\nu;a;01/03/2026;3,5\n")
    with pytest.raises(InputError, match="time_format"):
        load(tmp_path)
    report, events = load(tmp_path, time_format="%d/%m/%Y")
    assert (events, report.columns["value"]) == ([A, ("u", "b", 13)], "rating")
    assert ask(tmp_path, "select value from events order by 1") == [(3.5,), (4,)]


def test_item_arrays_through_a_query(tmp_path):
    items = [{"item_id": "a"}, {"item_id": "007"}]
    line = json.dumps({"user_pseudo_id": "u", "event_timestamp": 1772359200000000, "items": items})
    write(tmp_path / "logs/1", line)
    query = "select * exclude (items), unnest(items, recursive := true) from source"
    assert load(tmp_path, query=query)[1] == [("u", "007", 1), A]


def test_a_log_needs_times(tmp_path):
    write(tmp_path / "logs/1.csv", "user,item\nu,a\n")
    with pytest.raises(InputError, match="no time column"):
        load(tmp_path)


def busy(*days):
    return [(f"u{user}", "a", day) for day in days for user in range(30)]


def test_one_late_event_does_not_let_a_batch_replace_the_one_before(tmp_path):
    write(tmp_path / "logs/new.csv", log_text(*busy(2)))
    load(tmp_path)
    write(tmp_path / "logs/new.csv", log_text(A, *busy(3)))
    with pytest.raises(InputError, match="on_overwrite"):
        load(tmp_path)
    assert load(tmp_path, on_overwrite="append")[1] == sorted([A, *busy(2, 3)])


def test_append_keeps_an_earlier_batch_of_the_same_day(logs):
    write(logs / "1.csv", log_text(*busy(1, 2)))
    assert load(logs.parent, on_overwrite="append")[1] == sorted([A, B, *busy(1, 2)])


def test_files_that_are_deleted_a_night_after_their_compaction_count_once(tmp_path):
    days = [write(tmp_path / f"logs/{day}.csv", log_text(*busy(day))) for day in (1, 2)]
    write(tmp_path / "logs/month.csv", log_text(*busy(1, 2)))
    load(tmp_path)
    for file in days:
        file.unlink()
    assert load(tmp_path)[1] == sorted(busy(1, 2))


def test_a_rolling_export_that_is_rotated_away_keeps_the_days_that_the_next_lacks(tmp_path):
    oldest = write(tmp_path / "logs/1.csv", log_text(*busy(1, 2)))
    write(tmp_path / "logs/2.csv", log_text(*busy(2, 3)))
    load(tmp_path)
    oldest.unlink()
    assert load(tmp_path)[1] == sorted(busy(1, 2, 3))


def test_a_rule_that_adds_up_refuses_events_that_stand_in_two_files(folder):
    write(folder.path / "logs/1.csv", log_text(*busy(1)))
    write(folder.path / "logs/2.csv", log_text(*busy(1, 2)))
    folder.configure('[log]\npath = "logs"\n[relevance]\nthresholds = [2]')
    assert "logs/2.csv repeats 30 events of logs/1.csv" in folder.command("check").stderr


def test_a_file_that_is_put_back_is_whole_again(logs):
    write(logs / "1.csv", log_text(B, C))
    load(logs.parent, on_overwrite="append")
    with EventStore(logs.parent / "warehouse") as store:
        store.forget_file("logs/1.csv", logs.parent)
        store.commit()
    write(logs / "1.csv", log_text(A, B))
    assert load(logs.parent, on_overwrite="append")[1] == [A, B]


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("user,item,time,score,session", "has no value column"),
        ("who,item,time,rating,session", "'session' in"),
    ],
)
def test_a_renamed_column_does_not_change_what_the_log_means(tmp_path, header, cause):
    write(tmp_path / "logs/1.csv", "user,item,time,rating,session\nu,a,2026-03-01,1,s")
    write(tmp_path / "logs/2.csv", f"{header}\nu,b,2026-03-02,1,s")
    with pytest.raises(InputError, match=cause):
        load(tmp_path)


def test_a_changed_zone_moves_a_filter_on_epoch_times(tmp_path):
    write(tmp_path / "logs/1.csv", "user,item,time\nu,a,1772402400\nu,b,1772452800")  # 1 March 22:00, 2 March
    assert load(tmp_path, where="time >= '2026-03-02'")[1] == [B]
    assert load(tmp_path, where="time >= '2026-03-02'", timezone="Asia/Tokyo")[1] == [A, B]


@pytest.mark.parametrize("setting", ["query", "where"])
def test_a_filter_may_not_rest_on_a_file_whose_changes_would_go_unnoticed(logs, setting):
    condition = f"item in (from '{write(logs.parent / 'items.csv', 'item')}')"
    with pytest.raises(InputError, match="would go unnoticed"):
        load(logs.parent, **{setting: condition if setting == "where" else f"from source where {condition}"})


def test_an_id_is_the_same_whether_it_loads_as_an_integer_or_as_text(tmp_path):
    def digest_of_the_first_day(root):
        return ask(root, "select digest from minutes order by minute limit 1")

    numbers = [("7", "-3", 1), ("0", "9223372036854775807", 1)]
    texts = ["007", "+7", "7e0", "0x7", "0_7", "-0", "9223372036854775808", "7a"]
    others = [(text, text, 2) for text in texts]
    write(tmp_path / "apart/logs/1.csv", log_text(*numbers))
    load(tmp_path / "apart")
    write(tmp_path / "apart/logs/2.csv", log_text(("7", "-3", 3), *others))
    write(tmp_path / "together/logs/1.csv", log_text(*numbers, ("7", "-3", 3), *others))
    for root in (tmp_path / "apart", tmp_path / "together"):
        assert load(root)[1] == sorted([*numbers, ("7", "-3", 3), *others])
        assert ask(root, "select count(*), count(distinct user) from user_ids") == [(10, 10)]
    assert digest_of_the_first_day(tmp_path / "apart") == digest_of_the_first_day(tmp_path / "together")
