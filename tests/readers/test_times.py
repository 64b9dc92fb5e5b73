from datetime import UTC, date, datetime, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import feather, parquet

from eval_core.errors import InputError
from tests.support.reading import ask, load, read

NOON = datetime(2026, 3, 14, 13, 5)


def times(cells, kind="pairs", **options):
    frame = pl.DataFrame({"time": cells}).with_columns(user=1, item=1, position=1, reward=1)
    return [row[-1] for row in read(frame, kind, **options)]


@pytest.mark.parametrize(
    "cell",
    [
        "2026-03-14 14:05:00",
        "2026-03-14T14:05",
        "2026/3/14 14:05",
        "2026-03-14 2:05 PM",
        "2026-03-14T13:05:00.000Z",
        "2026-03-14 13:05:00 UTC",
        "2026-03-14 15:05+02",
        "2026-03-14 08:05:00 -0500",
        "14/03/2026 14:05",
        "14.03.26 14:05:00",
        "3/14/2026 2:05:00 PM",
        "14 Mar 2026 14:05",
        "March 14, 2026 2:05 PM",
        "Sat, 14 Mar 2026 13:05:00 GMT",
        "14/Mar/2026:13:05:00 +0000",
        "20260314T130500Z",
        20260314140500,
        1773493500,
        "1773493500.0",
        1773493500_000,
        1773493500_000_000,
        "1773493500000000000",
        datetime(2026, 3, 14, 14, 5),
        NOON.replace(tzinfo=UTC).astimezone(ZoneInfo("Asia/Tokyo")),
    ],
    ids=str,
)
def test_spellings_of_one_moment_in_paris(cell):
    assert times([cell], timezone="Europe/Paris") == [NOON]


@pytest.mark.parametrize("cell", ["2026-03-14", 20260314, "14-Mar-26", date(2026, 3, 14)], ids=str)
def test_a_date_alone_is_its_local_midnight(cell):
    assert times([cell], timezone="Europe/Paris") == [datetime(2026, 3, 13, 23)]


def test_daylight_saving():
    cells = ["2026-03-28 12:00:00", "2026-03-29 12:00:00"]
    assert [time.hour for time in times(cells, timezone="Europe/Paris")] == [11, 10]


def test_day_and_month_are_settled_by_the_data_or_by_the_user():
    assert times(["01/02/2026"] * 3_000 + ["13/02/2026"])[0] == datetime(2026, 2, 1)
    assert times(["01/02/2026 10:00"], time_format="%m/%d/%Y") == [datetime(2026, 1, 2, 10)]
    with pytest.raises(InputError, match="day first or month first"):
        times(["01/02/2026"])


@pytest.mark.parametrize(
    "cells",
    [
        ["2026-03-14", "2026-03-14", "12/1/10"],
        ["2026-03-14", "2026-03-14", "infinity"],
        ["2026-03-14", "2026-03-14", "2026-03-14 10:00:00 CST"],
        ["13/03/2026", "14/03/2026", "03/15/2026"],
        [1773493500, 1773493500, 1773493500_000],
        [1773493500_000, 1773493500_000, 1773493500],
    ],
)
def test_a_stray_time_is_refused(cells):
    with pytest.raises(InputError, match=r"row 3: .* is not a time"):
        times(cells)


def test_a_sequence_number_is_no_time():
    assert read(pl.DataFrame({"user": [1], "item": [2], "timestamp": [3]}), "pairs") == [(1, 2)]
    with pytest.raises(InputError, match="time_format"):
        times([3], "impressions")


@settings(max_examples=20)
@given(
    moments=st.lists(st.datetimes(datetime(1980, 1, 1), datetime(2100, 1, 1)), min_size=1),
    minutes=st.integers(-12 * 60, 14 * 60),
    as_epoch=st.booleans(),
)
def test_what_python_writes_reads_back(moments, minutes, as_epoch):
    zone = timezone(timedelta(minutes=minutes))
    epochs = [(moment - datetime(1970, 1, 1)) // timedelta(microseconds=1) for moment in moments]
    texts = [moment.replace(tzinfo=UTC).astimezone(zone).isoformat() for moment in moments]
    assert times(epochs if as_epoch else texts, timezone="Asia/Tokyo") == moments


def test_a_spreadsheets_serial_dates_must_be_declared():
    serial = (datetime(2026, 3, 14, 14, 5) - datetime(1899, 12, 30)) / timedelta(days=1)
    with pytest.raises(InputError, match='time_format = "spreadsheet"'):
        times([serial])
    assert times([f"{serial:.8f}"], time_format="spreadsheet", timezone="Europe/Paris") == [NOON]


def save_as(form, rows, folder):
    if form == "Arrow table":
        return rows
    if form == "pandas":
        return rows.to_pandas()
    write = parquet.write_table if form == "Parquet" else feather.write_feather
    write(rows, folder / "rows")
    return folder / "rows"


@pytest.mark.parametrize("form", ["Parquet", "Feather", "Arrow table", "pandas"])
@pytest.mark.parametrize("offset", ["+05:30", "-03:30"])
def test_a_column_whose_zone_is_an_offset(form, offset, tmp_path):
    time = pa.array([NOON.replace(tzinfo=UTC)], pa.timestamp("us", offset))
    source = save_as(form, pa.table({"user": [1], "item": [2], "time": time}), tmp_path)

    assert read(source, "pairs", timezone="Asia/Tokyo") == [(1, 2, NOON)]
    assert read(source, "pairs", where="item = 2") == [(1, 2, NOON)]
    assert read(source, "attributes") == [(1, "2", "2026-03-14 13:05:00.000000+00:00")]
    if isinstance(source, Path):
        load(tmp_path, source.name, timezone="Asia/Tokyo")
        assert ask(tmp_path, "select time from events") == [(NOON,)]
