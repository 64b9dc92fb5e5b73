"""Seeded top-100 lists and their truth, as Parquet files that every evaluator is given."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from benchmarks.harness import WORKSPACE

Layout = Literal["ranks", "strings", "scores", "shuffled"]

ITEMS = 50_000
LENGTH = 100
_USERS_PER_PART = 50_000
_TAIL = 4  # the first 1% of items get about a third of all draws
_LISTED_SHARE = 0.3


def list_files(users: int, layout: Layout, seed: int) -> list[Path]:
    """The lists and the truth, written once. Every layout holds the same rankings."""
    folder = WORKSPACE / "lists" / f"{users}-{layout}-{seed}"
    names = ["recs.parquet", "truth.parquet"]
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        unfinished = Path(tempfile.mkdtemp(dir=folder.parent))
        starts = range(0, users, _USERS_PER_PART)
        for side, name in enumerate(names):
            parts = (_arrange(_part(first, users, seed)[side], layout) for first in starts)
            _write(_shuffle(parts, len(starts), seed) if layout == "shuffled" else parts, unfinished / name)
        unfinished.rename(folder)
    return [folder / name for name in names]


def _part(first: int, total: int, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    rng = np.random.default_rng([seed, first])
    users = min(_USERS_PER_PART, total - first)
    user_ids = 3 * np.arange(first, first + users) + rng.integers(3, size=users)
    item_ids = np.random.default_rng(seed).permutation(ITEMS)

    # Adding 0, 1, 2, … to sorted draws makes them distinct.
    draws = np.sort(_long_tail(rng, users * LENGTH).reshape(users, LENGTH)) + np.arange(LENGTH)
    lists = item_ids[rng.permuted(draws, axis=1)]
    gaps = 0.001 + 0.02 * rng.standard_exponential((users, LENGTH), dtype=np.float32)
    scores = rng.normal(3, 1, (users, 1)).astype(np.float32) - gaps.cumsum(axis=1)
    recs = {
        "user_id": user_ids.repeat(LENGTH),
        "item_id": lists.ravel(),
        "rank": np.tile(np.arange(1, LENGTH + 1), users),
        "score": scores.ravel(),
    }

    owners = np.arange(users).repeat(np.ceil(rng.lognormal(1.745, 1.0, users)).astype(int))
    listed = lists[owners, (LENGTH * rng.random(len(owners)) ** 2.5).astype(int)]
    others = item_ids[_long_tail(rng, len(owners))]
    truth = {
        "user_id": user_ids[owners],
        "item_id": np.where(rng.random(len(owners)) < _LISTED_SHARE, listed, others),
        "grade": rng.choice([1, 2, 3], len(owners), p=[0.7, 0.2, 0.1]),
    }
    distinct = pl.DataFrame(truth).unique(["user_id", "item_id"], keep="first", maintain_order=True)
    return pl.DataFrame(recs), distinct


def _long_tail(rng: np.random.Generator, size: int) -> np.ndarray:
    return ((ITEMS - LENGTH) * rng.random(size) ** _TAIL).astype(np.int32)


def _arrange(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    rows = rows.drop("rank" if layout in ("scores", "shuffled") else "score", strict=False)
    if layout != "strings":
        return rows
    return rows.with_columns(
        user_id="customer-" + pl.col("user_id").cast(pl.String).str.zfill(9),
        item_id="SKU" + pl.col("item_id").cast(pl.String).str.zfill(7),
    )


def _shuffle(parts: Iterable[pl.DataFrame], piles: int, seed: int) -> Iterator[pl.DataFrame]:
    """All rows in random order, in the memory of one part: deal them onto piles, then shuffle each pile."""
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory(dir=WORKSPACE) as folder:
        for number, part in enumerate(parts):
            dealt = part.with_columns(pile=rng.integers(piles, size=len(part)))
            for (pile,), rows in dealt.partition_by("pile", as_dict=True, include_key=False).items():
                rows.write_ipc(f"{folder}/{pile}-{number:05}.arrow")
        for pile in range(piles):
            rows = pl.read_ipc(f"{folder}/{pile}-*.arrow").rechunk()
            yield rows[rng.permutation(len(rows))]


def _write(parts: Iterator[pl.DataFrame], path: Path) -> None:
    tables = (part.to_arrow() for part in parts)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
