"""Read a model's lists a chunk at a time: check them, code them, and partition them by batch."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from eval_core.common.arrays import Indices, Ints, Numbers, looked_up, ranges, take_runs
from eval_core.common.ids import UNKNOWN, Vocabulary, are_scattered, blocks, id_runs
from eval_core.common.loops import loop
from eval_core.common.parallel import in_parallel
from eval_core.common.plurals import counted
from eval_core.engine.coded_split import Keys
from eval_core.engine.partitions import Partitions, by_batch
from eval_core.errors import InputError
from eval_core.ranking.lists import Lists, best_first
from eval_core.readers.id_overlap import MatchedIds, check_spelling, examples
from eval_core.readers.tables.checked import CHUNK_ROWS, MAX_RANK, refuse_any, refuse_missing
from eval_core.readers.tables.table import Table

# Item ids of each chunk whose spelling is compared with the known ones.
_SPELLED_ROWS = 4096
# Lists are refused if at most one row in so many names a known item, and those are as small a part of the items.
_ONE_KNOWN_IN = 100
_NOT_A_RANK = (
    f"the rank is not a whole number from 0 to {MAX_RANK:,}. "
    "A rank is a position in the list; if this column holds scores, name it as the score."
)


@dataclass(frozen=True)
class _CodedRows:
    """Rows in integer codes. Each run of rows with one key has it once, with the run's length."""

    keys: Ints
    lengths: Ints | None  # None where rows are scattered, and each has its own entry in `keys`
    item: Ints
    order: Numbers | None  # lower is better; None where each run holds the ranks 1, 2, 3…

    def __getitem__(self, runs: Indices | slice) -> "_CodedRows":
        def of_runs(column: Numbers) -> Numbers:
            return column[runs] if isinstance(runs, slice) else looked_up(column, runs)

        keys = of_runs(self.keys)
        if self.lengths is None:
            return _CodedRows(
                keys, None, of_runs(self.item), None if self.order is None else of_runs(self.order)
            )
        lengths = of_runs(self.lengths)
        first = of_runs(np.cumsum(self.lengths) - self.lengths)

        def taken(column: Numbers) -> Numbers:
            if isinstance(runs, slice):
                return column[first[0] : first[-1] + lengths[-1]]
            return take_runs(column, first, lengths)

        return _CodedRows(keys, lengths, taken(self.item), None if self.order is None else taken(self.order))

    @property
    def run_lengths(self) -> Ints:
        return np.ones(len(self.keys), dtype=np.int32) if self.lengths is None else self.lengths

    @property
    def explicit_order(self) -> Numbers:
        return ranges(0, self.run_lengths, np.int32) if self.order is None else self.order


@dataclass(frozen=True)
class StoredLists:
    """Coded lists, by the number of their batch."""

    partitions: Partitions[_CodedRows]
    bounds: Ints  # the first key of each batch, and lastly the number of keys
    is_ranked: bool  # by ranks, and not by scores

    def __getitem__(self, batch: int) -> Lists:
        empty = np.empty(0, dtype=np.int32)
        pieces = self.partitions[batch] or [_CodedRows(empty, empty, empty, None)]
        key = _joined([piece.keys for piece in pieces]) - np.int32(self.bounds[batch])
        item = _joined([piece.item for piece in pieces])
        lengths = None
        if any(piece.lengths is not None for piece in pieces):
            lengths = _joined([piece.run_lengths for piece in pieces])
        order = None
        if any(piece.order is not None for piece in pieces):
            order = _joined([piece.explicit_order for piece in pieces])
        key_count = int(self.bounds[batch + 1] - self.bounds[batch])
        return Lists.of(key_count, key, lengths, item, order, ranked=self.is_ranked)


class ListReader:
    """Reads a table once. `key` picks out whose list each row is in, as an id of `keys`."""

    def __init__(
        self, table: Table, key: pl.Expr | str, keys: Keys, items: Vocabulary, known_name: str
    ) -> None:
        self._table = table
        self._key = key
        self._keys = keys
        # UNKNOWN, as an index, picks a batch past the last.
        self._batch_of = np.append(keys.batch_of, np.int32(len(keys.bounds)))
        self._items = items
        self._known_name = known_name
        self.row_count = _row_count(table)
        if not self.row_count:
            raise InputError(f"{table.name} holds no recommendation. Check the job that wrote it.")
        # Of a matrix, each row holds a whole list, as an array of this size. Other tables have 0.
        self._width: int = getattr(table.frame["item"].dtype, "size", 0) if table.frame is not None else 0
        self.item_count = self.row_count * (self._width or 1)
        self._item_samples: list[pl.Series] = []
        self._known_rows: list[int] = []  # by chunk, the rows that name a known item
        self._is_listed = np.zeros(len(items), dtype=bool)  # kept up only where few rows are known
        self.has_list = np.zeros(len(keys.ids), dtype=bool)
        self.unknown_keys = keys.ids.ids.clear()  # the distinct keys that are not among `keys`

    def read(self, folder: Path | None) -> StoredLists:
        """Return the lists, which are kept in the folder, or without one in memory."""
        partitions = Partitions[_CodedRows](folder)
        unknown_keys: list[pl.Series] = []
        chunk_count = -(-self.item_count // CHUNK_ROWS)
        for pieces, unknown in in_parallel(self._partitioned, self._chunks(), most=chunk_count):
            for batch, piece in pieces:
                partitions.add(batch, piece)
            unknown_keys.append(unknown)
            # In scattered rows the same keys come again and again.
            if sum(map(len, unknown_keys[1:])) > len(unknown_keys[0]):
                unknown_keys = [pl.concat(unknown_keys).unique()]
        self.unknown_keys = pl.concat(unknown_keys).unique() if len(unknown_keys) > 1 else unknown_keys[0]
        return StoredLists(partitions, self._keys.bounds, "score" not in self._table.roles)

    @property
    def keys_found(self) -> MatchedIds:
        """The distinct keys of the table, once it is read."""
        known = self._keys.ids
        return MatchedIds(known, known.ids.filter(self.has_list), self.unknown_keys)

    def check_items(self, *, knows_all: bool) -> None:
        """Refuse lists that name almost no known item.

        `knows_all` says that every real item is known. Otherwise a small table may name no known item by chance.
        """
        name = self._table.name
        known_rows = sum(self._known_rows)
        sample = pl.concat(self._item_samples)
        if pl.String in (sample.dtype, self._items.ids.dtype):
            check_spelling("item", sample.unique(), name, self._items, self._known_name)
        has_few_known_rows = _ONE_KNOWN_IN * (known_rows + 1) <= self.item_count
        # Deep lists against sparse relevance have few known rows, too, but those name many of the known items.
        is_rare = has_few_known_rows and _ONE_KNOWN_IN * self._is_listed.sum() <= len(self._items)
        if is_rare or (knows_all and not known_rows):
            unknown = sample.filter(self._items.encode(sample) == UNKNOWN).unique()
            raise InputError(
                f"{name} names almost no known item ({known_rows:,} of {counted(self.item_count, 'row')}). Its item "
                f"ids include {examples(unknown)}, while {self._known_name} has {examples(self._items.ids)}. Check "
                "that both hold the same kind of item id, not a model's own indices."
            )

    def _chunks(self) -> Iterator[tuple[int, pl.DataFrame]]:
        """Yield first rows and chunks, which end where the key changes. A list may still be spread over several."""
        frame = self._table.frame
        pieces: Iterator[pl.DataFrame]
        if frame is None:
            pieces = self._table.rows.collect_batches(chunk_size=CHUNK_ROWS)
        else:
            pieces = frame.iter_slices(CHUNK_ROWS // (self._width or 1) or 1)
        first_row = 0
        held_back = None
        for piece in pieces:
            rows = piece if held_back is None else held_back.vstack(piece)
            is_last = first_row + len(rows) == self.row_count
            end = len(rows) if is_last or self._width else _start_of_last_run(self._keys_of(rows))
            if end:
                yield first_row, rows[:end]
            first_row += end
            held_back = rows[end:]
        if first_row != self.row_count:
            raise InputError(f"{self._table.name} changed while it was read. Run again once it is complete.")

    def _keys_of(self, rows: pl.DataFrame) -> pl.Series:
        return rows[self._key] if isinstance(self._key, str) else rows.select(self._key).to_series()

    def _partitioned(self, chunk: tuple[int, pl.DataFrame]) -> tuple[list[tuple[int, _CodedRows]], pl.Series]:
        """Return a chunk's rows by batch, and its keys that are unknown."""
        first_row, rows = chunk
        refuse_missing(self._table, rows, first_row)
        key_ids = self._keys_of(rows)
        lengths: Ints | None = None
        if self._width:
            lengths = np.full(len(key_ids), self._width)
            rows = pl.DataFrame([rows[name].explode() for name in ("item", "score") if name in rows.columns])
        elif not are_scattered(key_ids):
            key_ids, lengths = id_runs(key_ids)
        order = self._order(rows, lengths, first_row)
        coded = _CodedRows(self._keys.ids.encode(key_ids), lengths, self._items.encode(rows["item"]), order)
        self._note_items(rows["item"], coded.item)

        is_known = coded.keys != UNKNOWN
        unknown_keys = key_ids.clear() if is_known.all() else key_ids.filter(~is_known).unique()
        self.has_list[coded.keys[is_known]] = True
        batches = by_batch(coded.keys, self._batch_of)
        return [
            (batch, coded[runs]) for batch, runs in batches if batch != self._batch_of[UNKNOWN]
        ], unknown_keys

    def _note_items(self, item_ids: pl.Series, codes: Ints) -> None:
        """Keep what `check_items` needs of a chunk."""
        # An odd step falls on every rank of lists of an even length.
        self._item_samples.append(item_ids[np.arange(0, len(item_ids), len(item_ids) // _SPELLED_ROWS | 1)])
        known_rows = int(np.count_nonzero(codes != UNKNOWN))
        self._known_rows.append(known_rows)
        if 10 * known_rows < len(codes):
            self._is_listed[codes[codes != UNKNOWN]] = True

    def _order(self, rows: pl.DataFrame, lengths: Ints | None, first_row: int) -> Numbers | None:
        """Return numbers of which the lower is better, or None if each run of rows is a list in order."""
        if "score" in rows.columns:
            return best_first(rows["score"].to_numpy())
        if "rank" not in rows.columns:
            return None
        if lengths is not None and rows["rank"].dtype.is_integer() and _counts_up(rows["rank"], lengths):
            return None
        rank = rows["rank"].to_numpy()
        if rank.dtype.kind == "f" or rank.min() < 1 or rank.max() > MAX_RANK:
            is_bad = (rank < 1) | (rank > MAX_RANK) | (rank != np.floor(rank))
            refuse_any(self._table, pl.Series(is_bad), _NOT_A_RANK, first_row)
        return rank.astype(np.int32) - np.int32(1)


def _row_count(table: Table) -> int:
    if table.frame is not None:
        return len(table.frame)
    return int(table.rows.select(pl.len()).collect(engine="streaming").item())


def _counts_up(rank: pl.Series, lengths: Ints) -> bool:
    """Return whether each run holds the ranks 1, 2 and so on."""
    run = last_rank = 0
    for _, block in blocks(rank):
        run, last_rank = _follow_ranks(block, lengths, run, last_rank)
        if run < 0:
            return False
    return True


@loop
def _follow_ranks(ranks: Ints, lengths: Ints, run: int, last_rank: int) -> tuple[int, int]:
    """Go on from this run and rank. Return those at which the block ends, or the run -1 if a rank is not as due."""
    row = 0
    while row < len(ranks):
        rows = min(lengths[run] - last_rank, len(ranks) - row)
        stretch = ranks[row : row + rows]
        faults = 0
        for step in range(rows):
            faults += stretch[step] != last_rank + 1 + step
        if faults:
            return -1, 0
        row += rows
        last_rank += rows
        if last_rank == lengths[run]:
            run += 1
            last_rank = 0
    return run, last_rank


def _joined(arrays: list[Numbers]) -> Numbers:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _start_of_last_run(ids: pl.Series, reach: int = 1024) -> int:
    _, lengths = id_runs(ids[-reach:])
    if len(lengths) > 1 or reach >= len(ids):
        return len(ids) - int(lengths[-1])
    return _start_of_last_run(ids, reach * 32)
