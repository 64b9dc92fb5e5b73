"""Folders whose Parquet files are not their rows: lakehouse tables, and output that is still being written."""

import os
import posixpath
from collections.abc import Iterable, Iterator

from eval_core.errors import InputError
from eval_core.hiding import redact
from eval_core.readers.sources import remote


def table_format(folder: str) -> str | None:
    """Return "Delta", "Iceberg" or "Hudi" if the folder is the root of such a table."""
    names = children(folder)
    if "_delta_log" in names:
        return "Delta"
    if ".hoodie" in names:
        return "Hudi"
    if "metadata" in names and any(".metadata.json" in name for name in children(f"{folder}/metadata")):
        return "Iceberg"
    return None


def refuse_table_files(locations: Iterable[str]) -> None:
    """Raise if a Parquet file is in a table, where files also hold the rows that were deleted or replaced."""
    folders = {posixpath.dirname(location) for location in locations if location.endswith(".parquet")}
    for folder in sorted({above for parent in folders for above in _upwards(parent)}):
        if name := table_format(folder):
            remedy = (
                "Export its current rows as Parquet."
                if name == "Hudi"
                else "Name the table's folder, and not the files in it."
            )
            raise InputError(
                f"{redact(folder)} is a table in {name} format, whose files also hold deleted and "
                f"replaced rows. {remedy}"
            )


def refuse_uncommitted(locations: Iterable[str]) -> None:
    """Raise if Spark's `_temporary` folder holds one of the files, or lies beside them or their partitions."""
    folders = {posixpath.dirname(location).partition("/_temporary")[0] for location in locations}
    for folder in sorted({output for parent in folders for output in _partitions_upwards(parent)}):
        if "_temporary" in children(folder):
            raise InputError(
                f"{redact(folder)} still holds _temporary/, so the job that writes it has not finished. "
                "Wait for it or, if it failed, run it again."
            )


def _upwards(folder: str) -> Iterator[str]:
    while folder.strip("/") and not folder.endswith(":"):
        yield folder
        folder = folder.rpartition("/")[0].rstrip("/")


def _partitions_upwards(folder: str) -> Iterator[str]:
    for above in _upwards(folder):
        yield above
        if "=" not in posixpath.basename(above):
            return


def children(folder: str) -> list[str]:
    if remote.is_remote(folder):
        return remote.children(folder)
    try:
        return os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []
