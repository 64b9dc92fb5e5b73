"""Find the live data files of a Delta table, and the rows that are deleted from them."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import url2pathname

import polars as pl

from eval_core.errors import InputError
from eval_core.readers.sources.delta_columns import Columns
from eval_core.readers.sources.file import File
from eval_core.readers.sources.live_files import LiveFile

_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "typeWidening"),
    *("v2Checkpoint", "vacuumProtocolCheck", "variantType"),
}


def open_table(location: str) -> tuple[str, list[LiveFile]]:
    """Return the version and the live files of the table in a folder."""
    from deltalake import DeltaTable

    table = DeltaTable(location)
    if unknown := set(table.protocol().reader_features or ()) - _FEATURES:
        raise InputError(
            f"{location} uses the Delta feature {min(unknown)}, which nightrank cannot read. Export its rows as "
            "Parquet."
        )
    return f"version {table.version()}", list(_live_files(table))


def _live_files(table: Any) -> Iterator[LiveFile]:
    columns = Columns.of(table)
    by_name = replace(columns, mapping="name") if columns.mapping == "id" else columns
    deleted_rows = _deleted_rows(table)
    # The library's `file_uris` takes every path for a relative one, which those of a shallow clone are not.
    for action in pl.DataFrame(table.get_add_actions()).iter_rows(named=True):
        location = _resolve(action["path"], table.table_uri)
        deleted = deleted_rows.pop(location, pl.Series(dtype=pl.UInt32))
        yield LiveFile(
            location=location,
            key=posixpath.basename(location),
            facts=(action["path"], columns.keys, str(columns.schema), deleted.to_list()),
            former_facts=(action["path"], by_name.keys, str(columns.schema), deleted.to_list()),
            edition=(action["size_bytes"], action["modification_time"]),
            write=partial(_write, location, columns, action.get("partition") or {}, deleted),
        )
    if deleted_rows:
        raise InputError(
            f"{table.table_uri} deletes rows of {min(deleted_rows)}, which is not among its files. "
            "Export its rows as Parquet."
        )


def _deleted_rows(table: Any) -> dict[str, pl.Series]:
    """Return the numbers of the deleted rows, by the location of their file."""
    if "deletionVectors" not in (table.protocol().reader_features or ()):
        return {}
    return {
        _resolve(uri, table.table_uri): (~pl.Series(is_kept)).arg_true()
        for batch in table.deletion_vectors()
        for uri, is_kept in pl.DataFrame(batch).iter_rows()
    }


def _resolve(uri: str, table_uri: str) -> str:
    """Return the path or URL of a file in the log, which has it as a relative or an absolute URI.

    >>> _resolve("kind=a%2520b/0.parquet", "s3://lake/my%20events/")
    's3://lake/my events/kind=a%20b/0.parquet'
    >>> _resolve("s3a://other/0.parquet", "s3://lake/clone/")
    's3a://other/0.parquet'
    """
    address = urlsplit(uri)
    if not address.scheme:
        # `urljoin` leaves schemes that it does not know alone, so it gets only the paths.
        root = urlsplit(table_uri)
        address = root._replace(path=urljoin(posixpath.join(root.path, ""), uri))
    if address.scheme == "file":
        return url2pathname(address.path)
    return f"{address.scheme}://{address.netloc}{unquote(address.path)}"


def _write(
    location: str, columns: Columns, partition: dict[str, Any], deleted: pl.Series, target: Path
) -> None:
    with TemporaryDirectory(dir=target.parent) as scratch:
        file = File(location, location).unpacked(Path(scratch))
        rows = pl.scan_parquet(file.location, glob=False, hive_partitioning=False)
        if len(deleted):
            rows = rows.filter(~pl.row_index().is_in(deleted.implode()))
        cells = columns.read_from(file, rows.collect_schema(), partition)
        # Unlike `select`, this keeps the number of rows where every cell is a constant.
        rows.with_columns(cells).select(columns.schema.names()).sink_parquet(target, compression="lz4")
