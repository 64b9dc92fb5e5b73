"""A model's lists, read a chunk at a time: checked, coded, and sorted out by batch."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from eval_core.common.arrays import Ints, Numbers, ranges
from eval_core.common.ids import UNKNOWN, Vocabulary, blocks, common_type, id_runs
from eval_core.common.parallel import in_parallel
from eval_core.engine.partitions import Partitions, by_batch
from eval_core.engine.split import Keys
from eval_core.errors import InputError
from eval_core.ranking.lists import Lists, best_first
from eval_core.readers.overlap import check_spelling, examples
from eval_core.readers.tables.checked import CHUNK_ROWS, MAX_RANK, refuse_any, refuse_missing
from eval_core.readers.tables.table import Table

# Item ids of each chunk whose spelling is compared with the known ones.
_SAMPLE_ROWS = 4096
_NOT_A_RANK = (
    f"the rank is not a whole number from 0 to {MAX_RANK:,}. "
    "A rank is a position in the list; if this column holds scores, name it as the score."
)


@dataclass(frozen=True)
class _Rows:
    """Coded rows. Each run of rows with one key has it once, with the run's length."""

    keys: Ints
    lengths: Ints | None  # None where rows are scattered, and each has its own entry in `keys`
    item: Ints
    order: Numbers | None  # lower is better; None where each run holds the ranks 1, 2, 3…

    def __getitem__(self, own: Ints | slice) -> "_Rows":
        rows, lengths = own, None if self.lengths is None else self.lengths[own]
        if self.lengths is not None and lengths is not None:
            first = (np.cumsum(self.lengths) - self.lengths)[own]
            is_one_stretch = len(first) and (first[1:] == first[:-1] + lengths[:-1]).all()
            rows = slice(first[0], first[-1] + lengths[-1]) if is_one_stretch else ranges(first, lengths)
        return _Rows(
            self.keys[own], lengths, self.item[rows], None if self.order is None else self.order[rows]
        )

    @property
    def run_lengths(self) -> Ints:
        return np.ones(len(self.keys), dtype=np.int32) if self.lengths is None else self.lengths


@dataclass(frozen=True)
class StoredLists:
    partitions: Partitions[_Rows]
    bounds: Ints
    ranked: bool

    def __getitem__(self, batch: int) -> Lists:
        none = np.empty(0, dtype=np.int32)
        pieces = self.partitions[batch] or [_Rows(none, none, none, None)]
        key, item = (
            _joined([own.keys for own in pieces]) - np.int32(self.bounds[batch]),
            _joined([own.item for own in pieces]),
        )
        lengths = order = None
        if any(own.lengths is not None for own in pieces):
            lengths = _joined([own.run_lengths for own in pieces])
        if any(own.order is not None for own in pieces):
            order = _joined(
                [ranges(0, own.run_lengths) if own.order is None else own.order for own in pieces]
            )
        return Lists.of(
            int(self.bounds[batch + 1] - self.bounds[batch]), key, lengths, item, order, ranked=self.ranked
        )


class ListReader:
    """Reads a table once. `key` picks out whose list each row is in, as an id of `keys`."""

    def __init__(
        self, table: Table, key: pl.Expr | str, keys: Keys, items: Vocabulary, known_name: str
    ) -> None:
        self._table, self._key, self._keys, self._items, self._known_name = (
            table,
            key,
            keys,
            items,
            known_name,
        )
        self._ranked = "rank" in table.roles
        self.row_count = (
            len(table.frame)
            if table.frame is not None
            else table.rows.select(pl.len()).collect(engine="streaming").item()
        )
        if not self.row_count:
            raise InputError(f"{table.name} holds no recommendation. Check the job that wrote it.")
        # A row may also hold a whole list, as an array.
        self._width: int = getattr(table.frame["item"].dtype, "size", 0) if table.frame is not None else 0
        self.item_count = self.row_count * (self._width or 1)
        self._item_samples: list[pl.Series] = []
        self._known_rows: list[int] = []
        self._is_listed = np.zeros(len(items), dtype=bool)  # kept up only where few rows are known
        self.has_list = np.zeros(len(keys.ids), dtype=bool)
        self.strangers = keys.ids.ids.clear()  # the distinct keys that are not among `keys`

    def read(self, folder: Path | None) -> StoredLists:
        partitions, strangers = Partitions[_Rows](folder), list[pl.Series]()
        for pieces, unknown in in_parallel(
            self._sort_out, self._chunks(), most=-(-self.item_count // CHUNK_ROWS)
        ):
            for number, piece in pieces:
                partitions.add(number, piece)
            strangers.append(unknown)
            # In scattered rows the same keys come again and again.
            if sum(map(len, strangers[1:])) > len(strangers[0]):
                strangers = [pl.concat(strangers).unique()]
        self.strangers = pl.concat(strangers).unique() if len(strangers) > 1 else strangers[0]
        return StoredLists(partitions, self._keys.bounds, "score" not in self._table.roles)

    @property
    def keys_found(self) -> pl.Series:
        """The distinct keys of the table, once it is read."""
        return pl.concat(common_type(self.strangers, self._keys.ids.ids.filter(self.has_list)))

    def check_items(self, *, knows_all: bool) -> None:
        """Refuse lists that name almost no known item. Unless it `knows_all` items, a few rows may all miss."""
        name, known = self._table.name, sum(self._known_rows)
        sample = pl.concat(self._item_samples)
        if pl.String in (sample.dtype, self._items.ids.dtype):
            check_spelling("item", sample.unique(), name, self._items, self._known_name)
        # Deep lists against sparse relevance have few known rows, too, but those name many of the known items.
        is_rare = 100 * (known + 1) <= self.item_count and 100 * self._is_listed.sum() <= len(self._items)
        if is_rare or (knows_all and not known):
            unknown = sample.filter(self._items.encode(sample) == UNKNOWN).unique()
            raise InputError(
                f"{name} names almost no known item: only {known:,} of its {self.item_count:,} rows do. It has "
                f"{examples(unknown)}, and {self._known_name} has {examples(self._items.ids)}. Check that both hold "
                "the same kind of item id, not a model's own indices."
            )

    def _chunks(self) -> Iterator[tuple[int, pl.DataFrame]]:
        """Yield first rows and chunks, which end where the key changes. A list may still be spread over several."""
        frame = self._table.frame
        pieces = (
            self._table.rows.collect_batches(chunk_size=CHUNK_ROWS)
            if frame is None
            else frame.iter_slices(CHUNK_ROWS // (self._width or 1) or 1)
        )
        first_row, held = 0, None
        for piece in pieces:
            rows = piece if held is None else held.vstack(piece)
            is_last = first_row + len(rows) == self.row_count
            end = len(rows) if is_last or self._width else _start_of_last_run(self._keys_of(rows))
            if end:
                yield first_row, rows[:end]
            first_row, held = first_row + end, rows[end:]
        if first_row != self.row_count:
            raise InputError(f"{self._table.name} changed while it was read. Run again once it is complete.")

    def _keys_of(self, rows: pl.DataFrame) -> pl.Series:
        return rows[self._key] if isinstance(self._key, str) else rows.select(self._key).to_series()

    def _sort_out(self, chunk: tuple[int, pl.DataFrame]) -> tuple[list[tuple[int, _Rows]], pl.Series]:
        first_row, rows = chunk
        refuse_missing(self._table, rows, first_row)
        ids = self._keys_of(rows)
        if self._width:
            lengths: Ints | None = np.full(len(ids), self._width)
            rows = pl.DataFrame([rows[name].explode() for name in ("item", "score") if name in rows.columns])
        else:
            ids, lengths = (ids, None) if _is_scattered(ids) else id_runs(ids)
        order: Numbers | None = best_first(rows["score"].to_numpy()) if "score" in rows.columns else None
        if self._ranked:
            order = self._positions(rows["rank"], lengths, first_row)
        coded = _Rows(self._keys.ids.encode(ids), lengths, self._items.encode(rows["item"]), order)

        self._item_samples.append(rows["item"].gather_every(len(rows) // _SAMPLE_ROWS | 1))
        self._known_rows.append(known := int(np.count_nonzero(coded.item != UNKNOWN)))
        if 10 * known < len(rows):
            self._is_listed[coded.item[coded.item != UNKNOWN]] = True
        is_known = coded.keys != UNKNOWN
        coded = coded if is_known.all() else coded[np.flatnonzero(is_known)]
        self.has_list[coded.keys] = True
        pieces = [(number, coded[own]) for number, own in by_batch(self._keys.batch_of.take(coded.keys))]
        return pieces, ids.clear() if is_known.all() else ids.filter(~is_known).unique()

    def _positions(self, column: pl.Series, lengths: Ints | None, first_row: int) -> Ints | None:
        if lengths is not None and column.dtype.is_integer() and self._counts_up(column, lengths):
            return None
        rank = column.to_numpy()
        if rank.dtype.kind == "f" or rank.min() < 1 or rank.max() > MAX_RANK:
            refuse_any(
                self._table,
                pl.Series((rank < 1) | (rank > MAX_RANK) | (rank != np.floor(rank))),
                _NOT_A_RANK,
                first_row,
            )
        return rank.astype(np.int32) - np.int32(1)

    def _counts_up(self, rank: pl.Series, lengths: Ints) -> bool:
        """Return whether each run holds the first rank, the second and so on."""
        first, follows, last = np.cumsum(lengths) - lengths, np.empty(len(rank), dtype=bool), 0
        for rows, block in blocks(rank):
            np.equal(block[1:], block[:-1] + 1, out=follows[rows][1:])
            follows[rows.start], last = block[0] == last + 1, int(block[-1])
        follows[first] = (rank.gather(first) == 1).to_numpy()
        return bool(follows.all())


def _joined(arrays: list[Numbers]) -> Numbers:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _is_scattered(ids: pl.Series) -> bool:
    return len(ids) >= _SAMPLE_ROWS and len(id_runs(ids[:_SAMPLE_ROWS])[1]) > 0.9 * _SAMPLE_ROWS


def _start_of_last_run(ids: pl.Series, reach: int = 1024) -> int:
    _, lengths = id_runs(ids[-reach:])
    if len(lengths) > 1 or reach >= len(ids):
        return len(ids) - int(lengths[-1])
    return _start_of_last_run(ids, reach * 32)
