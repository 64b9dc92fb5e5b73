"""The live data files of a Delta or Iceberg table, and what tells one from another."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from eval_core.readers.sources.file import hash_of

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass(frozen=True)
class LiveFile:
    """A data file of a table's current version."""

    location: str
    key: str  # with `facts`, tells it from every other file of the table
    facts: object  # what decides its rows besides its bytes, such as the schema and the deleted rows
    former_facts: object  # `facts` as version 0.2.0 had them
    edition: object  # tells it from a file that was at the same place before
    write: Callable[[Path], None]  # writes its live rows as Parquet

    @property
    def name(self) -> str:
        return posixpath.basename(self.location)

    def identity(self) -> str:
        """Return a hash that changes whenever the rows do. Warehouses keep it, so its form must stay."""
        # A table's writers never use a name again. An imported file, such as part-0.parquet, may be replaced.
        if _UUID.search(self.name):
            return hash_of(self.key, self.facts)
        return hash_of(self.key, self.facts, self.edition)

    def former_identity(self) -> str:
        """Return the hash that version 0.2.0 knew the file by. Several files may share it."""
        return hash_of(self.name, self.former_facts)
