"""Rows that a library hands over. They are read as any file is, through a Parquet copy."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any

import polars as pl
import xxhash

from eval_core.readers.sources.file import File, hash_of, unused_path


@dataclass(frozen=True)
class Fetched(File, ABC):
    """Rows that become a file only when they are read, such as the result of a query."""

    @abstractmethod
    def content(self) -> str:
        """Return a value that changes whenever the rows do."""

    @abstractmethod
    def write(self, target: Path) -> None:
        """Write the rows as Parquet."""

    def stamp(self) -> str:
        return hash_of(self.name, self.content())

    def unpacked(self, scratch: Path) -> File:
        copy = unused_path(scratch)
        self.write(copy)
        return File(self.name, str(copy), is_queried=self.is_queried)


@dataclass(frozen=True)
class _InMemory(Fetched):
    parquet: bytes = field(repr=False)

    def content(self) -> str:
        return xxhash.xxh3_128_hexdigest(self.parquet)

    def write(self, target: Path) -> None:
        target.write_bytes(self.parquet)


def frame_as_file(name: str, rows: pl.DataFrame) -> File:
    """Return a file for rows that are in memory. Its name is the source's, or that and "/" and more."""
    parquet = BytesIO()
    rows.rechunk().write_parquet(parquet, compression="lz4")
    return _InMemory(name, name, parquet.getvalue())


def write_batches(target: Path, schema: Any, batches: Iterable[Any]) -> None:
    """Write Arrow batches as Parquet, with one in memory at a time."""
    from pyarrow.parquet import ParquetWriter

    with ParquetWriter(
        target, schema, compression="lz4", use_dictionary=False, write_statistics=False
    ) as writer:
        for batch in batches:
            writer.write_batch(batch.cast(schema))
