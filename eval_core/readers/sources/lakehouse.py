"""Delta and Iceberg tables as sources: a part for each live data file, without its deleted rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from eval_core.errors import InputError
from eval_core.hiding import redact
from eval_core.readers.sources import delta, folders, iceberg
from eval_core.readers.sources.connections import explaining_faults, needing
from eval_core.readers.sources.fetched import Fetched
from eval_core.readers.sources.files import EMPTY, File

_OPENERS = {"Delta": delta.open_table, "Iceberg": iceberg.open_table}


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
    is_named = location.startswith(iceberg.CATALOGUE) or location.endswith(iceberg.METADATA_SUFFIX)
    kind = "Iceberg" if is_named else folders.table_format(location)
    if kind not in _OPENERS:
        return None
    name = redact(name)
    with (
        explaining_faults(name, location, "Check the table."),
        needing(kind.lower(), f"The {kind} table {name}"),
    ):
        version, files = _OPENERS[kind](location)
    part = partial(DataFile, table=name, version=f"{kind} {version}")
    if not files:
        return [part(f"{name}/(empty)", location, EMPTY, partial(_refuse_empty, name))]
    files.sort(key=lambda file: file.location)
    # A name has no folders, since one such as day=3/ would add a column that the table does not have.
    return [
        part(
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
