"""Rows sorted out by batch. On disk, they let any order of rows fit in memory, and any process read a batch."""

import pickle
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from eval_core.common.arrays import Indices, Ints, grouped, looked_up

Piece = TypeVar("Piece")


class Partitions(Generic[Piece]):
    """Some pieces for each batch: in a file per batch, or in memory if there is no folder."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._held: dict[int, list[Piece]] = defaultdict(list)
        if folder:
            folder.mkdir(parents=True, exist_ok=True)

    @property
    def is_in_memory(self) -> bool:
        return not self._folder

    def add(self, batch: int, piece: Piece) -> None:
        if not self._folder:
            self._held[batch].append(piece)
            return
        with (self._folder / str(batch)).open("ab") as file:
            pickle.dump(piece, file, protocol=5)

    def put(self, batch: int, piece: Piece) -> None:
        """Make this the batch's only piece, so that a task which is repeated leaves no trace of its first try."""
        self.drop(batch)
        self.add(batch, piece)

    def drop(self, batch: int) -> None:
        self._held.pop(batch, None)
        if self._folder:
            (self._folder / str(batch)).unlink(missing_ok=True)

    def __getitem__(self, batch: int) -> list[Piece]:
        if not self._folder or not (self._folder / str(batch)).exists():
            return self._held.get(batch, [])
        pieces = []
        with (self._folder / str(batch)).open("rb") as file:
            while file.peek(1):
                pieces.append(pickle.load(file))
        return pieces


def by_batch(code: Ints | Indices, batch_of: Ints) -> Iterator[tuple[int, Indices | slice]]:
    """Yield each batch that has one of these codes, with its rows in order. Sorted rows come as slices."""
    batch = looked_up(batch_of, code)
    batches = int(batch.max(initial=0)) + 1
    rows = None
    if (batch[1:] >= batch[:-1]).all():
        starts = np.searchsorted(batch, np.arange(batches + 1, dtype=batch.dtype))
    else:
        starts, rows = grouped(batch, np.arange(len(batch), dtype=np.uint32), batches)
    for number in np.flatnonzero(np.diff(starts)).tolist():
        of_batch = slice(int(starts[number]), int(starts[number + 1]))
        yield number, of_batch if rows is None else rows[of_batch]
