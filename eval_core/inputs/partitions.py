"""Coded list rows, sorted out by batch of users. On disk, they let any order of rows fit in memory."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np

from eval_core.arrays import Ints, Numbers, runs
from eval_core.inputs.lists import Chunk, ListReader
from eval_core.parallel import in_parallel
from eval_core.ranking.lists import Lists


class Partitions:
    """Batch b holds the users from `bounds[b]` up to `bounds[b + 1]`. Without a folder, rows stay in memory."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._held: dict[int, list[Numbers]] = defaultdict(list)
        self._layout: dict[str, str] = {}

    def fill(self, reader: ListReader, bounds: Ints) -> None:
        sizes = np.diff(bounds)
        batch_of = np.repeat(np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))), sizes)
        index_in_batch = (np.arange(bounds[-1]) - bounds[batch_of]).astype(np.int32)

        def sort_out(chunk: Chunk) -> tuple[Numbers, Numbers]:
            coded = reader.code(chunk)
            rows = np.empty(len(coded.item), dtype=_row_type(coded.order.dtype.str))
            rows["user"] = np.repeat(index_in_batch[coded.users], coded.lengths)
            rows["item"], rows["order"] = coded.item, coded.order
            batch = np.repeat(batch_of[coded.users], coded.lengths)
            order = np.argsort(batch, kind="stable")
            return batch[order], rows.take(order)

        for batch, rows in in_parallel(sort_out, reader.chunks()):
            self._layout = {"order": rows.dtype["order"].str, "by": "rank" if reader.ranked else "score"}
            for first, length in zip(*runs(batch), strict=True):
                self._append(int(batch[first]), rows[first : first + length])
        if self._folder:
            (self._folder / "layout.json").write_text(json.dumps(self._layout))

    def lists(self, batch: int) -> Lists:
        layout = json.loads((self._folder / "layout.json").read_text()) if self._folder else self._layout
        row_type = _row_type(layout["order"])
        if self._folder and (file := self._folder / f"{batch}.rows").exists():
            rows = np.fromfile(file, dtype=row_type)
        else:
            rows = np.concatenate([np.empty(0, dtype=row_type), *self._held.pop(batch, [])])
        user, item, order = (np.ascontiguousarray(rows[name]) for name in ("user", "item", "order"))
        return Lists(user, item, order, ranked=layout["by"] == "rank")

    def _append(self, batch: int, rows: Numbers) -> None:
        if self._folder:
            with (self._folder / f"{batch}.rows").open("ab") as file:
                file.write(rows.data)
        else:
            self._held[batch].append(rows)


def _row_type(order: str) -> np.dtype[np.void]:
    return np.dtype([("user", np.int32), ("item", np.int32), ("order", order)])
