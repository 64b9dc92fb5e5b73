import datetime as dt

import polars as pl
import pytest

from eval_core.errors import InputError
from tests.support.lakes import Delta, Iceberg
from tests.support.reading import load, read

A, B, C = ("u", "a", 1), ("u", "b", 2), ("v", "c", 3)


def frame(*events):
    rows = [(user, item, dt.datetime(2026, 3, day)) for user, item, day in events]
    return pl.DataFrame(rows, schema=["user_id", "item_id", "time"], orient="row")


@pytest.mark.parametrize("kind", [Delta, Iceberg])
def test_a_table_is_read_by_its_live_rows_and_only_where_it_changed(tmp_path, kind):
    table = kind(tmp_path)
    table.append(frame(A, B))
    first, _ = load(tmp_path, table.path)
    table.append(frame(A, C))
    report, events = load(tmp_path, table.path)
    assert (report.files_read, events) == (1, [A, A, B, C])
    assert first.version != report.version
    table.compact()
    assert load(tmp_path, table.path)[1] == [A, A, B, C]
    table.delete("item_id = 'a'")
    assert sorted(read(tmp_path / table.path, "catalogue")) == [("b",), ("c",)]
    with pytest.raises(InputError, match="has changed and lacks 2 "):
        load(tmp_path, table.path)
    assert load(tmp_path, table.path, on_overwrite="replace")[1] == [B, C]
    table.delete("item_id != 'a'")
    with pytest.raises(InputError, match="has changed and lacks 2 "):
        load(tmp_path, table.path)
    with pytest.raises(InputError, match="Name that folder itself"):
        load(tmp_path, f"{table.path}/**/*.parquet")


def test_delta_partitions_and_added_columns(tmp_path):
    table, odd = Delta(tmp_path / "a b"), ("u", "50% a/b=c", 4)
    table.append(frame(A, odd), partition_by=["item_id", "time"])
    table.append(frame(C).with_columns(event=pl.lit("buy")), schema_mode="merge")
    assert load(tmp_path / "a b", table.path)[1] == [odd, A, C]


def test_delta_column_mapping(tmp_path):
    table = Delta(tmp_path)
    table.append(frame(A, B, C), configuration={"delta.columnMapping.mode": "name"}, partition_by=["user_id"])
    assert load(tmp_path, table.path)[1] == [A, B, C]


def test_delta_deletion_vectors(tmp_path):
    table = Delta(tmp_path)
    table.append(frame(A, B, C), configuration={"delta.enableDeletionVectors": "true"})
    load(tmp_path, table.path)
    table.mark_deleted(0, 2)
    assert pl.read_delta(str(table.folder))["item_id"].to_list() == ["b"]
    assert load(tmp_path, table.path, on_overwrite="replace")[1] == [B]
