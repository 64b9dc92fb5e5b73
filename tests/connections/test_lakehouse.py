import datetime as dt
import posixpath
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest

from eval_core.errors import InputError
from eval_core.events.store import EventStore
from eval_core.readers.sources.file import hash_of
from eval_core.readers.sources.paths import find_files
from tests.support.lakes import Delta, Iceberg
from tests.support.reading import load, read

A, B, C = ("u", "a", 1), ("u", "b", 2), ("v", "c", 3)
# One job of Spark's gives this name to a file in each of its partitions.
SPARK_NAME = "part-00000-1cc99aaa-eec7-436e-988c-a247224ed95f.c000.parquet"
BY_ID = {"delta.columnMapping.mode": "id"}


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
    with pytest.raises(InputError, match="Name the table's folder"):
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


@pytest.mark.parametrize("name", ["part-0.parquet", SPARK_NAME])
def test_iceberg_files_that_share_a_name_are_all_read(tmp_path, name):
    table = Iceberg(tmp_path)
    table.add_file(f"data/event=1/{name}", frame(A))
    table.add_file(f"data/event=2/{name}", frame(B))
    report, events = load(tmp_path, table.path)
    assert events == [A, B]
    assert "event" not in report.columns
    table.add_file(f"elsewhere/{name}", frame(A, C))
    report, events = load(tmp_path, table.path)
    assert (report.files_read, events) == (1, [A, A, B, C])
    assert sorted(read(table.folder, "catalogue")) == [("a",), ("a",), ("b",), ("c",)]


@pytest.mark.parametrize("kind", [Delta, Iceberg])
def test_an_imported_file_that_is_replaced_under_its_name_is_read_again(tmp_path, kind):
    table = kind(tmp_path)
    table.import_file(frame(A))
    assert load(tmp_path, table.path)[1] == [A]
    table.import_file(frame(B))
    assert load(tmp_path, table.path, on_overwrite="replace")[1] == [B]
    assert load(tmp_path, table.path)[0].files_read == 0


def identity_in_0_2_0(file):
    """Return what version 0.2.0 knew a live file by, where the table is Iceberg's and has no deletes."""
    return hash_of(posixpath.basename(file.location), file.facts)


@pytest.mark.parametrize("on_overwrite", [None, "append", "replace"])
def test_a_store_that_knew_iceberg_files_by_name_gains_what_it_missed(tmp_path, monkeypatch, on_overwrite):
    table = Iceberg(tmp_path)
    table.append(frame(A))
    table.add_file("1/part-0.parquet", frame(A, B))
    table.add_file("2/part-0.parquet", frame(B, C))
    with monkeypatch.context() as earlier:
        earlier.setattr("eval_core.readers.sources.live_files.LiveFile.identity", identity_in_0_2_0)
        assert load(tmp_path, table.path)[1] == [A, B, C]
    report, events = load(tmp_path, table.path, on_overwrite=on_overwrite)
    assert (report.files_read, report.removed, events) == (2, {}, [A, A, B, B, C])


def test_a_file_that_was_forgotten_by_its_name_stays_forgotten(tmp_path, monkeypatch):
    table = Iceberg(tmp_path)
    table.append(frame(A))
    table.add_file("1/part-0.parquet", frame(B))
    with monkeypatch.context() as earlier:
        earlier.setattr("eval_core.readers.sources.live_files.LiveFile.identity", identity_in_0_2_0)
        load(tmp_path, table.path)
        with EventStore(tmp_path / "warehouse") as store:
            store.forget_file(f"{table.path}/part-0.parquet", tmp_path)
            store.commit()
    assert load(tmp_path, table.path)[1] == [A]
    table.add_file("2/part-0.parquet", frame(C))
    assert load(tmp_path, table.path)[1] == [A, C]


def test_the_files_that_a_table_wrote_keep_the_identity_that_warehouses_hold(tmp_path):
    iceberg = Iceberg(tmp_path)
    iceberg.append(frame(A).drop("time"), partition_by=["user_id"])
    [part] = find_files(iceberg.path, tmp_path)
    assert part.content() == hash_of(posixpath.basename(part.name), ("Record[u]", 0, []))

    delta = Delta(tmp_path)
    delta.append(frame(A).drop("time"), partition_by=["user_id"])
    [part] = find_files(delta.path, tmp_path)
    name = posixpath.basename(part.name)
    stored_names = {"user_id": "user_id", "item_id": "item_id"}
    schema = "Schema([('user_id', String), ('item_id', String)])"
    assert part.content() == hash_of(name, (f"user_id=u/{name}", stored_names, schema, []))


@pytest.mark.parametrize("has_hint", [False, True])
def test_a_dropped_iceberg_table_is_not_taken_for_the_one_in_its_folder(tmp_path, has_hint):
    table = Iceberg(tmp_path)
    table.append(frame(A))
    table.append(frame(A))
    hint = table.folder / "metadata/version-hint.text"
    if has_hint:
        hint.write_text(Path(table.metadata_file).name)
    table.drop()
    table.append(frame(B))
    with pytest.raises(
        InputError, match=f"more than one table.* {Path(table.metadata_file).name} belongs to"
    ):
        load(tmp_path, table.path)
    assert read(table.metadata_file, "catalogue") == [("b",)]
    table.append(frame(B))
    table.append(frame(C))
    if has_hint:
        hint.write_text(Path(table.metadata_file).name)
    assert load(tmp_path, table.path)[1] == [B, B, C]


def with_swapped_names(fields):
    """Return the Arrow fields with their names in reverse order, at every depth. Their ids stay."""
    names = [field.name for field in fields][::-1]
    return [
        field.with_name(name).with_type(swapped_inside(field.type))
        for field, name in zip(fields, names, strict=True)
    ]


def swapped_inside(dtype):
    if pa.types.is_struct(dtype):
        return pa.struct(with_swapped_names(list(dtype)))
    if pa.types.is_large_list(dtype):
        return pa.large_list(swapped_inside(dtype.value_type))
    return dtype


def swap_names(rows):
    fields = with_swapped_names(list(rows.schema))
    columns = [
        column.combine_chunks().view(field.type) for column, field in zip(rows.columns, fields, strict=True)
    ]
    return pa.table(columns, schema=pa.schema(fields))


def test_delta_columns_that_are_mapped_by_id_are_found_by_id(tmp_path):
    table = Delta(tmp_path)
    table.append(frame(A, B, C), configuration=BY_ID, partition_by=["time"])
    table.rewrite_files(swap_names)
    assert load(tmp_path, table.path)[1] == [A, B, C]


def test_a_delta_file_without_the_ids_that_its_table_maps_by_is_refused(tmp_path):
    table = Delta(tmp_path)
    table.append(frame(A), configuration=BY_ID)
    table.rewrite_files(lambda rows: pl.DataFrame(rows).to_arrow())
    with pytest.raises(InputError, match=r"part-.*parquet has no field ids"):
        load(tmp_path, table.path)


@pytest.mark.parametrize("mode", ["name", "id"])
def test_delta_column_mapping_reaches_nested_fields(tmp_path, mode):
    item = {"item_id": "a", "title": "Apron"}
    rows = pl.DataFrame({"top": [item, None], "items": [[item, None], None]})
    by_shelf = pl.Series([[{"key": "left", "value": item}], None]).list.to_map()
    rows = rows.with_columns(by_shelf=by_shelf)
    table = Delta(tmp_path)
    table.append(rows, configuration={"delta.columnMapping.mode": mode})
    if mode == "id":
        table.rewrite_files(swap_names)
    [part] = find_files(table.path, tmp_path)
    assert pl.read_parquet(part.unpacked(tmp_path).location).to_dicts() == rows.to_dicts()


def test_delta_partition_values_that_look_escaped(tmp_path):
    events = [("u", "a b", 1), ("u", "a%20b", 2), ("u", "a%2520b#?", 3)]
    table = Delta(tmp_path / "50%20")
    table.append(frame(*events), partition_by=["item_id"])
    assert load(tmp_path / "50%20", table.path)[1] == events


@pytest.mark.parametrize("prefix", ["file://", "file:", ""])
def test_a_shallow_clone_of_a_delta_table(tmp_path, prefix):
    source = Delta(tmp_path / "the source")
    with_vectors = {"delta.enableDeletionVectors": "true"}
    source.append(frame(A, B, A), configuration=with_vectors, partition_by=["user_id"])
    source.mark_deleted(0, 2)
    clone = source.shallow_clone(tmp_path, prefix)
    clone.append(frame(C))
    assert load(tmp_path, clone.path)[1] == [B, C]
