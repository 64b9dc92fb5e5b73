"""A model's lists, read a chunk at a time: checked, coded, and regrouped into batches of whole users."""

from collections.abc import Iterator
from dataclasses import dataclass
from threading import Lock

import numpy as np
import polars as pl

from eval_core.common.arrays import Ints, Numbers
from eval_core.common.ids import UNKNOWN, Vocabulary, blocks, id_runs
from eval_core.errors import InputError
from eval_core.ranking.lists import best_first
from eval_core.readers.overlap import check_shared, check_spelling
from eval_core.readers.tables.checked import CHUNK_ROWS, MAX_RANK, refuse_any, refuse_missing
from eval_core.readers.tables.table import Table

# Item ids of each chunk whose spelling is compared with the known ones.
_SAMPLE_ROWS = 4096
_NOT_A_RANK = (
    f"the rank is not a whole number from 0 to {MAX_RANK:,}. "
    "A rank is a position in the list; if this column holds scores, name it as the score."
)


@dataclass(frozen=True)
class Chunk:
    first_row: int
    rows: pl.DataFrame


@dataclass(frozen=True)
class CodedRows:
    """Rows of the users who are scored. Each run of rows with one user is given once, with its length."""

    users: Ints
    lengths: Ints | None  # None where rows are scattered, and every row has its own entry in `users`
    item: Ints
    order: Numbers  # lower is better

    def per_row(self, per_run: Numbers) -> Numbers:
        return per_run if self.lengths is None else np.repeat(per_run, self.lengths)


class ListReader:
    """One pass over a table of lists: `code` each of `chunks()`, in any thread, and then `finish`."""

    def __init__(self, table: Table, users: Vocabulary, items: Vocabulary, known_name: str) -> None:
        self._table, self._users, self._items, self._known_name = table, users, items, known_name
        self.ranked = "rank" in (table.rows.collect_schema() if table.frame is None else table.frame.schema)
        self.row_count, self._first_rank = self._survey()
        if not self.row_count:
            raise InputError(f"{table.name} holds no recommendation. Check the job that wrote it.")
        self._served = np.zeros(len(users), dtype=bool)
        self._noting = Lock()
        self._strangers: list[pl.Series] = []
        self._item_samples: list[pl.Series] = []

    def chunks(self) -> Iterator[Chunk]:
        """Chunks that end where the user changes. A user's rows may still be spread over several."""
        frame = self._table.frame
        pieces = (
            self._table.rows.collect_batches(chunk_size=CHUNK_ROWS)
            if frame is None
            else frame.iter_slices(CHUNK_ROWS)
        )
        first_row, held = 0, None
        for piece in pieces:
            rows = piece if held is None else held.vstack(piece)
            is_last = first_row + len(rows) == self.row_count
            end = len(rows) if is_last else _start_of_last_run(rows["user"])
            if end:
                yield Chunk(first_row, rows[:end])
            first_row, held = first_row + end, rows[end:]
        if first_row != self.row_count:
            raise InputError(f"{self._table.name} changed while it was read. Run again once it is complete.")

    def code(self, chunk: Chunk) -> CodedRows:
        rows = chunk.rows
        refuse_missing(self._table, rows, chunk.first_row)
        order = self._positions(chunk) if self.ranked else best_first(rows["score"].to_numpy())
        if pl.String in (rows["item"].dtype, self._items.ids.dtype):
            self._item_samples.append(rows["item"][np.arange(0, len(rows), len(rows) // _SAMPLE_ROWS | 1)])
        item = self._items.encode(rows["item"])

        ids, lengths = (rows["user"], None) if _is_scattered(rows["user"]) else id_runs(rows["user"])
        coded = CodedRows(self._users.encode(ids), lengths, item, order)
        if not (known := coded.users != UNKNOWN).all():
            self._note_strangers(ids.filter(~known))
            kept = coded.per_row(known)
            coded = CodedRows(
                coded.users[known], None if lengths is None else lengths[known], item[kept], order[kept]
            )
        self._served[coded.users] = True
        return coded

    def _note_strangers(self, ids: pl.Series) -> None:
        ids = ids.unique()
        with self._noting:
            self._strangers.append(ids)
            # In scattered rows the same users come again and again.
            if sum(map(len, self._strangers[1:])) > len(self._strangers[0]):
                self._strangers = [pl.concat(self._strangers).unique()]

    def finish(self) -> dict[str, int]:
        """Refuse ids that do not meet the known ones, and count the users whose lists were of no use."""
        name, users = self._table.name, self._users
        strangers = pl.concat(self._strangers).unique() if self._strangers else pl.Series(dtype=pl.String)
        if len(strangers):
            served = users.ids.filter(self._served).cast(strangers.dtype)
            check_shared("user", pl.concat([strangers, served]), name, users, self._known_name)
        if self._item_samples:
            check_spelling(
                "item", pl.concat(self._item_samples).unique(), name, self._items, self._known_name
            )
        return {"users_with_list_only": len(strangers), "empty_lists": self._table.empty_lists}

    def _survey(self) -> tuple[int, int]:
        """The number of rows, and whether ranks count from 0 or from 1."""
        if (frame := self._table.frame) is not None:
            return len(frame), 0 if self.ranked and frame["rank"].min() == 0 else 1
        # Asked apart, both are usually answered by a Parquet file's footer.
        rows = self._table.rows
        from_zero = self.ranked and len(
            rows.select("rank").filter(rank=0).head(1).collect(engine="streaming")
        )
        return rows.select(pl.len()).collect(engine="streaming").item(), 0 if from_zero else 1

    def _positions(self, chunk: Chunk) -> Ints:
        positions = np.empty(len(chunk.rows), dtype=np.int32)
        for rows, rank in blocks(chunk.rows["rank"]):
            if rank.dtype.kind == "f" or rank.min() < 0 or rank.max() > MAX_RANK:
                bad = pl.Series((rank < 0) | (rank > MAX_RANK) | (rank != np.floor(rank)))
                refuse_any(self._table, bad, _NOT_A_RANK, chunk.first_row + rows.start)
            np.subtract(rank, self._first_rank, out=positions[rows], casting="unsafe")
        return positions


def _is_scattered(ids: pl.Series) -> bool:
    return len(ids) >= _SAMPLE_ROWS and len(id_runs(ids[:_SAMPLE_ROWS])[1]) > 0.9 * _SAMPLE_ROWS


def _start_of_last_run(ids: pl.Series, reach: int = 1024) -> int:
    _, lengths = id_runs(ids[-reach:])
    if len(lengths) > 1 or reach >= len(ids):
        return len(ids) - int(lengths[-1])
    return _start_of_last_run(ids, reach * 32)
