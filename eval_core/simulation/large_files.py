"""Logs and lists of any size as Parquet files, for benchmarks."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from eval_core.simulation.shop import Shop

_ROWS_PER_PART = 5_000_000


def write_log(shop: Shop, folder: Path) -> int:
    """Write a file per day, and return the number of events."""
    folder.mkdir(parents=True, exist_ok=True)
    written = 0
    for day in range(shop.days):
        events = shop.events(day)
        events.write_parquet(folder / f"{shop.date(day)}.parquet", compression="snappy")
        written += len(events)
    return written


def write_lists(shop: Shop, folder: Path, day: int, quality: float, k: int = 100, seed: int = 0) -> None:
    """Write `plausible_lists`, a file per part."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, part in enumerate(plausible_lists(shop, day, quality, k, seed)):
        part.write_parquet(folder / f"part-{number:05}.parquet", compression="snappy")


def plausible_lists(
    shop: Shop, day: int, quality: float, k: int = 100, seed: int = 0
) -> Iterator[pl.DataFrame]:
    """Yield every user's top k (user_id, item_id, rank), in parts, without training anything.

    Each slot takes the next best item of one genre: with chance `quality` a genre that the user likes, and
    otherwise one that they do not. No list repeats an item.
    """
    if k > shop.items // shop.genres:
        raise ValueError(f"Lists of {k} need {k} items per genre; this shop has {shop.items // shop.genres}.")
    noise = shop.random("misjudged", day, seed).lognormal(sigma=0.5, size=shop.items)
    best_first = np.lexsort((-shop.appeal(day) * noise, shop.genre_of_item))
    shares = shop.taste_shares(day)
    edges = quality * np.cumsum(shares) / shares.sum()
    step = max(1, _ROWS_PER_PART // k)
    for first in range(0, shop.users, step):
        user = np.arange(first, min(first + step, shop.users))
        draw = shop.random("lists", day, seed, first).random((len(user), k), dtype=np.float32)
        taste = np.searchsorted(edges, draw, side="right")
        place = np.take_along_axis(shop.genre_starts[shop.tastes[user]], taste, axis=1) - 1
        for each_taste in range(shop.tastes.shape[1]):
            chosen = taste == each_taste
            place += chosen * np.cumsum(chosen, axis=1, dtype=np.int32)
        yield pl.DataFrame(
            {
                "user_id": shop.user_ids.gather(np.repeat(user, k)),
                "item_id": shop.item_ids.gather(best_first[place.ravel()]),
                "rank": np.tile(np.arange(1, k + 1, dtype=np.int32), len(user)),
            }
        )
