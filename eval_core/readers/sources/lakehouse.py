"""Delta and Iceberg tables as sources: a part for each live data file, without its deleted rows."""

import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from eval_core.errors import InputError
from eval_core.readers.sources import folders
from eval_core.readers.sources.connections import explaining_faults, needing
from eval_core.readers.sources.fetched import Fetched, write_batches
from eval_core.readers.sources.files import EMPTY, File, hash_of
from eval_core.readers.sources.remote import redact

_CATALOGUE = "iceberg://"
_DELTA_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "typeWidening"),
    *("v2Checkpoint", "vacuumProtocolCheck", "variantType"),
}
# A data file's path, what else decides its rows, and a function that writes them.
_DataFiles = Iterator[tuple[str, object, Callable[[Path], None]]]


@dataclass(frozen=True)
class DataFile(Fetched):
    identity: str
    writer: Callable[[Path], None]

    def content(self) -> str:
        return self.identity

    def write(self, target: Path) -> None:
        with explaining_faults(self.name, self.location, "Check the table."):
            self.writer(target)


def table_parts(name: str, location: str) -> list[File] | None:
    """Return the parts of the Delta or Iceberg table at this place, or None if there is no such table."""
    is_named = location.startswith(_CATALOGUE) or location.endswith(".metadata.json")
    kind = "Iceberg" if is_named else folders.table_format(location)
    if kind not in ("Delta", "Iceberg"):
        return None
    name = redact(name)
    with (
        explaining_faults(name, location, "Check the table."),
        needing(kind.lower(), f"The {kind} table {name}"),
    ):
        version, files = (_delta if kind == "Delta" else _iceberg)(location)
        part = partial(DataFile, table=name, version=f"{kind} {version}")
        return [
            part(
                f"{name}/{posixpath.basename(path)}",
                location,
                hash_of(posixpath.basename(path), facts),
                writer,
            )
            for path, facts, writer in sorted(files, key=lambda file: file[0])
        ] or [part(f"{name}/(empty)", location, EMPTY, partial(_refuse_empty, name))]


def _refuse_empty(name: str, _: Path) -> None:
    raise InputError(f"{name}: the table has no rows. Check the path.")


def _delta(location: str) -> tuple[str, _DataFiles]:
    from deltalake import DeltaTable

    table = DeltaTable(location)
    if unknown := set(table.protocol().reader_features or ()) - _DELTA_FEATURES:
        raise InputError(
            f"{redact(location)} uses the Delta feature {min(unknown)}. Export its rows as Parquet."
        )
    return f"version {table.version()}", _delta_files(table)


def _delta_files(table: Any) -> _DataFiles:
    schema, features = pl.Schema(table.schema().to_arrow()), table.protocol().reader_features or ()
    is_mapped = table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"
    stored_names = {
        field.name: field.metadata["delta.columnMapping.physicalName"] if is_mapped else field.name
        for field in table.schema().fields
    }
    root = unquote(table.table_uri).removeprefix("file://")

    def relative(uri: str) -> str:
        return unquote(unquote(uri)).removeprefix("file://").removeprefix(root).lstrip("/")

    deleted = {}
    for batch in table.deletion_vectors() if "deletionVectors" in features else ():
        for uri, kept in pl.DataFrame(batch).iter_rows():
            deleted[relative(uri)] = (~pl.Series(kept)).arg_true()
    actions = {
        relative(row["path"]): row for row in pl.DataFrame(table.get_add_actions()).iter_rows(named=True)
    }
    for uri in table.file_uris():
        action, rows = actions[relative(uri)], deleted.get(relative(uri), pl.Series(dtype=pl.UInt32))
        constants = action.get("partition") or {}
        facts = (action["path"], stored_names, str(schema), rows.to_list())
        yield uri, facts, partial(_write_delta, uri, schema, stored_names, constants, rows)


def _write_delta(
    uri: str,
    schema: pl.Schema,
    stored_names: dict[str, str],
    constants: dict[str, Any],
    deleted: pl.Series,
    target: Path,
) -> None:
    rows = pl.scan_parquet(uri, glob=False, hive_partitioning=False)
    present, cells = rows.collect_schema(), []
    for name, dtype in schema.items():
        stored = stored_names[name]
        cell = pl.col(stored) if stored in present else pl.lit(constants.get(name, constants.get(stored)))
        cells.append((cell if dtype.is_nested() and stored in present else cell.cast(dtype)).alias(name))
    if len(deleted):
        rows = rows.filter(~pl.row_index().is_in(deleted.implode()))
    rows.select(cells).sink_parquet(target, compression="lz4")


def _iceberg(location: str) -> tuple[str, _DataFiles]:
    from pyiceberg.catalog import load_catalog
    from pyiceberg.table import StaticTable

    if location.startswith(_CATALOGUE):
        catalogue, _, name = location.removeprefix(_CATALOGUE).partition("/")
        table = load_catalog(catalogue).load_table(name)
    else:
        table = StaticTable.from_metadata(_metadata_file(location))
    return f"snapshot {table.metadata.current_snapshot_id}", _iceberg_files(table)


def _iceberg_files(table: Any) -> _DataFiles:
    from pyiceberg.io.pyarrow import ArrowScan, schema_to_pyarrow

    scan, schema = table.scan(), schema_to_pyarrow(table.schema(), include_field_ids=False)
    reader = ArrowScan(table.metadata, table.io, table.schema(), scan.row_filter)

    def write(task: Any, target: Path) -> None:
        write_batches(target, schema, reader.to_record_batches([task]))

    for task in scan.plan_files():
        deletes = sorted(posixpath.basename(file.file_path) for file in task.delete_files)
        facts = (str(task.file.partition), table.schema().schema_id, deletes)
        yield task.file.file_path, facts, partial(write, task)


def _metadata_file(location: str) -> str:
    """Return what `from_metadata` needs: a metadata file, or a folder whose version hint names one."""
    names = folders.children(f"{location}/metadata")
    if location.endswith(".metadata.json") or "version-hint.text" in names:
        return location
    versions = {
        name: int(found[1]) for name in names if (found := re.match(r"v?(\d+).*\.metadata\.json$", name))
    }
    newest = [name for name, version in versions.items() if version == max(versions.values())]
    if len(newest) != 1:
        raise InputError(
            f"{redact(location)}: only its catalogue knows which metadata file is current. Name that file, "
            f"or the table as {_CATALOGUE}CATALOGUE/NAMESPACE.TABLE."
        )
    return f"{location}/metadata/{newest[0]}"
