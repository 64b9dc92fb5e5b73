"""Delta and Iceberg tables as sources: a file for each live data file, without its deleted rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from eval_core.errors import InputError
from eval_core.hiding import redact
from eval_core.readers.sources import delta, folders, iceberg
from eval_core.readers.sources.connections import explaining_faults, needing
from eval_core.readers.sources.fetched import Fetched
from eval_core.readers.sources.file import EMPTY, File
from eval_core.readers.sources.source import Source
from eval_core.readers.sources.variables import expand

_OPENERS = {"Delta": delta.open_table, "Iceberg": iceberg.open_table}


@dataclass(frozen=True)
class DataFile(Fetched):
    """The live rows of one of a table's data files."""

    identity: str
    writer: Callable[[Path], None]

    def content(self) -> str:
        return self.identity

    def write(self, target: Path) -> None:
        with explaining_faults(self.name, self.location, "Check the table."):
            self.writer(target)


class IcebergCatalogue(Source):
    """The table that iceberg://CATALOGUE/NAMESPACE.TABLE names. `FileSystem` finds a table by its folder."""

    scheme = "iceberg"

    def files(self) -> list[File]:
        url = expand(self.path).rstrip("/")
        return table_files(url, url)

    def matches(self) -> list[str]:
        return []  # A catalogue takes no globs, and does not know the names of a table's files.


def table_files(name: str, location: str) -> list[File]:
    """Return the files of the Delta or Iceberg table at this place, or none if there is no such table."""
    is_named = location.startswith(iceberg.CATALOGUE) or location.endswith(iceberg.METADATA_SUFFIX)
    kind = "Iceberg" if is_named else folders.table_format(location)
    if kind not in _OPENERS:
        return []
    name = redact(name)
    with (
        explaining_faults(name, location, "Check the table."),
        needing(kind.lower(), f"The {kind} table {name}"),
    ):
        version, files = _OPENERS[kind](location)
    data_file = partial(DataFile, table=name, version=f"{kind} {version}")
    if not files:
        return [data_file(f"{name}/(empty)", location, EMPTY, partial(_refuse_empty, name))]
    files.sort(key=lambda file: file.location)
    # A name has no folders, since one such as day=3/ would add a column that the table does not have.
    return [
        data_file(
            f"{name}/{file.name}",
            location,
            file.identity(),
            file.write,
            former_content=file.former_identity(),
        )
        for file in files
    ]


def _refuse_empty(name: str, _: Path) -> None:
    raise InputError(f"{name}: the table has no rows. Check the path.")
