"""Hashes that may be stored or seeded: they use integers only, so no library's upgrade changes them."""

from itertools import repeat

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from eval_core.common.arrays import Ints

Bits = NDArray[np.uint64]


def hash_ids(ids: pl.Series, seed: int = 0) -> Bits:
    """Return the XXH3 hash of each id as text."""
    seed %= 1 << 64
    texts = ids.cast(pl.String).cast(pl.Binary).to_list()
    return np.fromiter(map(xxh3_64_intdigest, texts, repeat(seed)), np.uint64, len(texts))


def splitmix64(streams: Bits, counters: Ints) -> Bits:
    """Return output number `counter` of the SplitMix64 generator that starts from each stream's state."""
    bits: Bits = streams + counters.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> shift
        bits *= np.uint64(multiplier)
    bits ^= bits >> 31
    return bits


def request_ids(streams: Bits, counters: Ints) -> pl.Series:
    """Return ids that say nothing of their requests' order, and that fit a signed 64-bit column."""
    return pl.Series("request_id", (splitmix64(streams, counters) >> np.uint64(1)).view(np.int64))
