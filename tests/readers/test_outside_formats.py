"""What other systems mean by the files that they write."""

import uuid
from datetime import datetime

import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest

from eval_core.configuration import Configuration
from eval_core.configuration.log import LogOptions
from eval_core.errors import InputError
from eval_core.events.calendar import Calendar
from eval_core.events.store import EventStore
from eval_core.readers.file_options import FileOptions
from eval_core.readers.parsing.zones import local_moment, utc_moment
from eval_core.readers.tables.table import open_table
from tests.support.reading import ask, load, read, write

TEN = datetime(2026, 3, 1, 10)
EVENT = pl.DataFrame({"user": ["u"], "item": ["a"], "time": [TEN]})


def stored_times(root, **options):
    load(root, **options)
    return [time for (time,) in ask(root, "select time from events")]


@pytest.mark.parametrize(
    "marker", ["_delta_log/0.json", ".hoodie/hoodie.properties", "metadata/1.metadata.json"]
)
@pytest.mark.parametrize("pattern", ["", "/data/*.parquet", "/**/*.parquet"])
def test_the_files_of_a_lakehouse_table_are_not_its_rows(tmp_path, marker, pattern):
    write(tmp_path / marker, "{}")
    (tmp_path / "data").mkdir()
    EVENT.write_parquet(tmp_path / "data/0.parquet")
    # A Delta or Iceberg folder is opened as a table, which this one is too bare to be.
    is_opened = not pattern and "hoodie" not in marker
    with pytest.raises(InputError, match="Check the table" if is_opened else "deleted and replaced rows"):
        read(f"{tmp_path}{pattern}", "pairs")


def test_a_spark_job_that_has_not_committed(tmp_path):
    EVENT.write_parquet(tmp_path / "part-0.parquet")
    (tmp_path / "_temporary").mkdir()
    with pytest.raises(InputError, match="has not finished"):
        read(tmp_path, "pairs")


def test_int96_times_are_in_utc(tmp_path):
    pq.write_table(EVENT.to_arrow(), tmp_path / "logs", use_deprecated_int96_timestamps=True)
    assert read(tmp_path / "logs", "pairs", timezone="Asia/Tokyo") == [("u", "a", TEN)]
    assert stored_times(tmp_path, timezone="Asia/Tokyo") == [TEN]


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize(("zone", "days", "hour"), [("UTC", "Asia/Tokyo", 10), ("Asia/Tokyo", "UTC", 1)])
def test_an_input_has_a_zone_of_its_own(tmp_path, form, zone, days, hour):
    getattr(EVENT, f"write_{form}")(tmp_path / "f")
    with open_table(tmp_path / "f", "pairs", FileOptions(timezone=zone), timezone=days) as table:
        assert table.rows.collect()["time"].to_list() == [TEN.replace(hour=hour)]
    with EventStore(tmp_path / "warehouse") as store:
        store.load(LogOptions(path="f", timezone=zone), tmp_path, days)
        assert store.connection.execute("select hour(time) from events").fetchall() == [(hour,)]


@pytest.mark.parametrize(
    "cell",
    [
        pl.lit("2026-03-01T19:00:00+09:00[Asia/Tokyo]"),
        pl.lit("2026-03-01 19:00:00 Asia/Tokyo"),
        pl.col("time").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
    ],
)
def test_times_with_a_named_zone(tmp_path, cell):
    EVENT.with_columns(time=cell).write_parquet(tmp_path / "logs")
    assert read(tmp_path / "logs", "pairs", timezone="Europe/Paris") == [("u", "a", TEN)]
    assert stored_times(tmp_path, timezone="Europe/Paris") == [TEN]


@pytest.mark.parametrize("zone", ["America/Vancouver", "Africa/Casablanca", "America/Asuncion"])
def test_cutoffs_and_events_share_one_zone_table(zone):
    midnights = [datetime(2027, month, 1) for month in (1, 7)]
    frame = pl.DataFrame({"user": 1, "item": 1, "time": midnights})
    events = [time for *_, time in read(frame, "pairs", timezone=zone)]
    assert events == [utc_moment(midnight, zone) for midnight in midnights]
    calendar = Calendar.of(Configuration.model_validate({"log": {"path": "log"}, "timezone": zone}))
    assert events == [calendar.start(midnight.date()) for midnight in midnights]
    assert [local_moment(time, zone) for time in events] == midnights


def test_hives_default_partition_is_null(tmp_path):
    for user in ("u", "__HIVE_DEFAULT_PARTITION__"):
        folder = tmp_path / "logs" / f"user={user}"
        folder.mkdir(parents=True)
        EVENT.drop("user").write_parquet(folder / "0.parquet")
    assert [user for user, *_ in read(tmp_path / "logs", "pairs")] == ["u"]
    report, events = load(tmp_path)
    assert (report.counts["rows_without_user"], events) == (1, [("u", "a", 1)])


def test_uuid_ids_are_their_text_everywhere(tmp_path):
    user = str(uuid.UUID(int=2**127 + 5))
    duckdb.sql(f"select '{user}'::uuid as user, 'a' as item, date '2026-03-01' as time").write_parquet(
        str(tmp_path / "logs")
    )
    assert (
        read(tmp_path / "logs", "relevance")
        == read(tmp_path / "logs", "relevance", where="true")
        == [(user, "a")]
    )
    assert load(tmp_path)[1] == [(user, "a", 1)]


def test_day_and_month_order_does_not_come_from_another_file(tmp_path):
    write(tmp_path / "logs/eu.csv", "user,item,time\nu,a,13/03/2026\n")
    write(tmp_path / "logs/us.csv", "user,item,time\nu,b,03/04/2026\n")
    with pytest.raises(InputError, match=r"us\.csv: .* day first or month first"):
        load(tmp_path)
    with pytest.raises(InputError, match=r"us\.csv: .* day first or month first"):
        read(tmp_path / "logs", "pairs")


def test_a_log_with_an_unused_flag_or_rounded_ids(tmp_path):
    write(tmp_path / "logs", "user,item,time,shown\nu,a,2026-03-01,0\nu,b,2026-03-02,1\n")
    with pytest.raises(InputError, match="'shown' holds 0 and 1"):
        load(tmp_path)
    assert load(tmp_path, where="shown = 1")[1] == [("u", "b", 2)]
    assert len(load(tmp_path, columns={"value": ""})[1]) == 2
    write(tmp_path / "other/logs", "user,item,time\nu,4.00638E+12,2026-03-01\n")
    with pytest.raises(InputError, match="rounded"):
        load(tmp_path / "other")
