"""The files through which the steps of one date hand their work on. Steps exchange paths, never rows."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from eval_core.common.ids import Vocabulary
from eval_core.ranking.batch import Batch, Catalogue, Pairs, pair_keys
from eval_core.warehouse.runs import PER_USER, read_parquet


@dataclass(frozen=True)
class Workspace:
    folder: Path

    @property
    def run(self) -> Path:
        """The run folder to be."""
        return self.folder / "run"

    def lists(self, model: int) -> Path:
        """Models are numbered, since a name could be anything."""
        return self.folder / "lists" / str(model)

    def write(self, table: str, batch: int, rows: pl.DataFrame) -> None:
        folder = self.folder / table / f"batch={batch}"
        folder.mkdir(parents=True, exist_ok=True)
        rows.write_parquet(folder / "rows.parquet", compression="lz4")

    def read(self, table: str, batch: int) -> pl.DataFrame | None:
        """One batch's rows of a table, if it has any."""
        files = sorted((self.folder / table / f"batch={batch}").glob("*.parquet"))
        return read_parquet(files) if files else None

    def each_batch(self, table: str) -> Iterator[pl.DataFrame]:
        """Each batch's rows of a table, in the order of the batches."""
        files = (self.folder / table).glob("*/*.parquet")
        return map(read_parquet, sorted(files, key=lambda file: int(file.parent.name.removeprefix("batch="))))

    def keep(self, table: str, batch: int, rows: pl.DataFrame) -> None:
        """Per-user rows that go into the run folder."""
        (folder := self.run / PER_USER / table).mkdir(parents=True, exist_ok=True)
        rows.write_parquet(folder / f"{batch:05}.parquet")

    def clear(self, *tables: str) -> None:
        for table in tables:
            shutil.rmtree(self.folder / table, ignore_errors=True)

    def write_items(self, items: pl.DataFrame) -> None:
        items.write_parquet(self.folder / "items.parquet", compression="lz4")

    def items(self) -> pl.DataFrame:
        """By code: `item_id`, `in_catalogue`, `has_history` and `popularity`."""
        return read_parquet(self.folder / "items.parquet")

    def users(self, batch: int) -> pl.DataFrame:
        """By index in the batch: `user_id`, and a column for each way of segmenting users."""
        users = self.read("users", batch)
        assert users is not None
        return users

    def batch(self, number: int, catalogue: Catalogue) -> Batch:
        user_ids = self.users(number)["user_id"]
        relevant = seen = Pairs.none(len(user_ids))
        grade = np.empty(0)
        if (rows := self.read("relevance", number)) is not None:
            keys = pair_keys(rows["user"].to_numpy(), rows["item"].to_numpy())
            order = np.argsort(keys)
            relevant, grade = Pairs.from_keys(keys[order], len(user_ids)), rows["grade"].to_numpy()[order]
        if (rows := self.read("seen", number)) is not None:
            keys = pair_keys(rows["user"].to_numpy(), rows["item"].to_numpy())
            seen = Pairs.from_keys(np.sort(keys), len(user_ids))
        return Batch(user_ids, relevant, grade, seen, catalogue)


def catalogue_of(items: pl.DataFrame) -> Catalogue:
    size = int(items["in_catalogue"].sum())
    return Catalogue(Vocabulary(items["item_id"]), size, items["popularity"].to_numpy())
