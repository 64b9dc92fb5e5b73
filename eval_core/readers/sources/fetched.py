"""Rows that a library hands over. They are read as any file is, through a Parquet copy."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eval_core.readers.sources.files import File, hash_of, unused_path


@dataclass(frozen=True)
class Fetched(File, ABC):
    """A part of a source that is no folder of files. A source lists these, and each says what it holds."""

    @abstractmethod
    def content(self) -> str:
        """Return a value that changes whenever the rows do."""

    @abstractmethod
    def write(self, target: Path) -> None:
        """Write the rows as Parquet."""

    @property
    def needs_unpacking(self) -> bool:
        return True

    def stamp(self) -> str:
        return hash_of(self.name, self.content())

    def unpacked(self, scratch: Path) -> File:
        self.write(copy := unused_path(scratch))
        return File(self.name, str(copy), is_queried=self.is_queried)


def write_batches(target: Path, schema: Any, batches: Iterable[Any]) -> None:
    """Write Arrow batches as Parquet, with one in memory at a time."""
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(
        target, schema, compression="lz4", use_dictionary=False, write_statistics=False
    ) as writer:
        for batch in batches:
            writer.write_batch(batch.cast(schema))
