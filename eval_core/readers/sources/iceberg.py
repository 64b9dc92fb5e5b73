"""Find the current version of an Iceberg table, and its live data files."""

import posixpath
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from eval_core.errors import InputError
from eval_core.readers.sources import folders
from eval_core.readers.sources.fetched import write_batches
from eval_core.readers.sources.live_files import LiveFile

CATALOGUE = "iceberg://"
METADATA_SUFFIX = ".metadata.json"
_NUMBERED_METADATA = re.compile(r"v?(\d+).*\.metadata\.json")
_NAME_IT = f"Name the current metadata file, or name the table as {CATALOGUE}CATALOGUE/NAMESPACE.TABLE."


def open_table(location: str) -> tuple[str, list[LiveFile]]:
    """Return the snapshot and the live files of a catalogue's table, a metadata file or a table's folder."""
    from pyiceberg.catalog import load_catalog
    from pyiceberg.table import StaticTable

    if location.startswith(CATALOGUE):
        catalogue, _, name = location.removeprefix(CATALOGUE).partition("/")
        table = load_catalog(catalogue).load_table(name)
    elif location.endswith(METADATA_SUFFIX):
        table = StaticTable.from_metadata(location)
    else:
        table = _table_in(location)
    return f"snapshot {table.metadata.current_snapshot_id}", list(_live_files(table))


def _live_files(table: Any) -> Iterator[LiveFile]:
    from pyiceberg.io.pyarrow import ArrowScan, schema_to_pyarrow

    scan = table.scan()
    schema = schema_to_pyarrow(table.schema(), include_field_ids=False)
    reader = ArrowScan(table.metadata, table.io, table.schema(), scan.row_filter)

    def write(task: Any, target: Path) -> None:
        write_batches(target, schema, reader.to_record_batches([task]))

    for task in scan.plan_files():
        file = task.file
        # Only within its partition's folder is a file known by its name. Elsewhere it takes the whole path.
        folder = _partition_folder(table, file)
        deletes = sorted(delete.file_path.removeprefix(folder) for delete in task.delete_files)
        delete_names = sorted(map(posixpath.basename, deletes))
        yield LiveFile(
            location=file.file_path,
            key=file.file_path.removeprefix(folder),
            facts=(str(file.partition), table.schema().schema_id, deletes),
            former_facts=(str(file.partition), table.schema().schema_id, delete_names),
            edition=(str(table.metadata.table_uuid), file.file_size_in_bytes, file.upper_bounds),
            write=partial(write, task),
        )


def _partition_folder(table: Any, file: Any) -> str:
    """Return the folder, with a final slash, in which writers usually put the files of this one's partition."""
    data = table.properties.get("write.data.path") or posixpath.join(table.location(), "data")
    partition = table.specs()[file.spec_id].partition_to_path(file.partition, table.schema())
    return posixpath.join(data, partition, "")


def _table_in(folder: str) -> Any:
    """Open the version that the folder's hint names, or else its highest."""
    from pyiceberg.table import StaticTable

    names = folders.children(f"{folder}/metadata")
    numbered = filter(None, map(_NUMBERED_METADATA.fullmatch, names))
    versions = {match[0]: int(match[1]) for match in numbered}
    if "version-hint.text" in names:
        table = StaticTable.from_metadata(folder)
    else:
        table = StaticTable.from_metadata(f"{folder}/metadata/{_highest(folder, versions)}")
    _refuse_later_table(folder, table, versions)
    return table


def _highest(folder: str, versions: dict[str, int]) -> str:
    highest = max(versions.values(), default=None)
    names = [name for name, version in versions.items() if version == highest]
    if len(names) != 1:
        raise InputError(f"{folder}: only its catalogue knows which metadata file is current. {_NAME_IT}")
    return names[0]


def _refuse_later_table(folder: str, table: Any, versions: dict[str, int]) -> None:
    """Raise if another table wrote to the folder after this one, which may then have been dropped."""
    from pyiceberg.table import StaticTable

    passed = _names_in_log(table)
    for name in sorted(versions, key=versions.__getitem__, reverse=True):
        if name in passed:
            continue
        other = StaticTable.from_metadata(f"{folder}/metadata/{name}")
        is_another_table = other.metadata.table_uuid != table.metadata.table_uuid
        if is_another_table and other.metadata.last_updated_ms > table.metadata.last_updated_ms:
            raise InputError(
                f"{folder}/metadata holds the files of more than one table, as happens when a table is dropped "
                f"and created again. {posixpath.basename(table.metadata_location)} seems current, but {name} "
                f"belongs to another table and was written later. {_NAME_IT}"
            )
        passed |= _names_in_log(other)


def _names_in_log(table: Any) -> set[str]:
    """Return the names of the table's metadata file and of the earlier ones that it lists."""
    earlier = [entry.metadata_file for entry in table.metadata.metadata_log]
    return {posixpath.basename(path) for path in (table.metadata_location, *earlier)}
