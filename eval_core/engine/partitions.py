"""Coded list rows, sorted out by batch of users. On disk, they let any order of rows fit in memory."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np

from eval_core.common.arrays import Ints, Numbers, ranges, runs
from eval_core.common.parallel import in_parallel
from eval_core.engine.list_reader import Chunk, ListReader
from eval_core.ranking.lists import Lists

Columns = tuple[Numbers, Numbers, Numbers]  # user, item, order


class Partitions:
    """Each chunk is sorted by batch and kept whole, and an index says where each batch's pieces lie.

    Without a folder the chunks stay in memory. With one, any process can read a batch once it is filled.
    """

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._held: list[Columns] = []
        self._index: dict[str, Numbers] = {}

    def fill(self, reader: ListReader, bounds: Ints) -> None:
        """Batch b holds the users from `bounds[b]` up to `bounds[b + 1]`."""
        sizes = np.diff(bounds)
        batch_of = np.repeat(np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))), sizes)
        index_in_batch = (np.arange(bounds[-1]) - bounds[batch_of]).astype(np.int32)

        def sort_out(chunk: Chunk) -> tuple[Numbers, Columns]:
            coded = reader.code(chunk)
            batch = batch_of.take(coded.users)
            order = rows = np.argsort(batch, kind="stable")
            batch, user = batch.take(order), index_in_batch.take(coded.users.take(order))
            if coded.lengths is not None:
                lengths = coded.lengths[order]
                rows = ranges((np.cumsum(coded.lengths) - coded.lengths)[order], lengths)
                batch, user = np.repeat(batch, lengths), np.repeat(user, lengths)
            first, counts = runs(batch)
            return np.array([batch[first], first, counts]), (
                user,
                coded.item.take(rows),
                coded.order.take(rows),
            )

        pieces, chunk_rows = [], []
        with (self._folder / "rows").open("wb") if self._folder else nullcontext() as file:
            for number, (own, columns) in enumerate(in_parallel(sort_out, reader.chunks())):
                pieces.append(np.vstack([own, np.full(own.shape[1], number)]))
                chunk_rows.append(len(columns[0]))
                if file:
                    file.writelines(column.data for column in columns)
                else:
                    self._held.append(columns)
        self._index = {
            "pieces": np.hstack(pieces).T,  # batch, first row in the chunk, rows, chunk
            "chunk_starts": np.cumsum([0, *chunk_rows]),
            "order": columns[2][:0],
            "ranked": np.array(reader.ranked),
        }
        if self._folder:
            np.savez(self._folder / "index.npz", allow_pickle=False, **self._index)

    def lists(self, batch: int) -> Lists:
        if self._folder and not self._index:
            with np.load(self._folder / "index.npz") as stored:
                self._index = dict(stored)
        pieces = self._index["pieces"][self._index["pieces"][:, 0] == batch, 1:]
        size, order_type = pieces[:, 1].sum(), self._index["order"].dtype
        columns = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, order_type)
        self._gather(pieces.tolist(), columns)
        return Lists(*columns, ranked=bool(self._index["ranked"]))

    def _gather(self, pieces: list[list[int]], columns: Columns) -> None:
        starts, row_bytes, end = self._index["chunk_starts"].tolist(), sum(own.itemsize for own in columns), 0
        with (self._folder / "rows").open("rb") if self._folder else nullcontext() as file:
            for first, count, chunk in pieces:
                rows, column_start = slice(end, end := end + count), starts[chunk] * row_bytes
                for number, column in enumerate(columns):
                    if file:
                        file.seek(column_start + first * column.itemsize)
                        file.readinto(column[rows].data)
                        column_start += (starts[chunk + 1] - starts[chunk]) * column.itemsize
                    else:
                        column[rows] = self._held[chunk][number][first : first + count]
