"""Factors as a ranker: float32 products on every core, made exact by a bound on their error."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats, Ints, Numbers, runs
from eval_core.common.ids import UNKNOWN, Vocabulary
from eval_core.ranking.batch import Batch, Catalogue
from eval_core.ranking.factors import Factors
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.placements import Placements, in_parts
from eval_core.ranking.scorers import kernel
from eval_core.ranking.scorers.simd import LANES, PANEL, ROWS
from eval_core.ranking.scorers.state import Standings, Tile
from eval_core.ranking.scorers.sweep import Group, Sweep

_CACHE_LINE = 64
_GROUP_USERS = 5000
_PAIRS_AT_ONCE = 2048
# Products of vectors with lengths in this range are far from both ends of float32.
_FLOAT32_LENGTHS = (1e-12, 1e17)
_CEILING_MARGIN = 1e-9  # well above the rounding of a length or of an exact score


class FactorRanker:
    """Ranks the catalogue items that have a vector, by the user's vector or by the sum of the seed items'."""

    def __init__(self, factors: Factors, catalogue: Catalogue, *, by_seeds: bool = False) -> None:
        self._factors, self._by_seeds = factors, by_seeds
        self._keys = Vocabulary(factors.item_ids if by_seeds else factors.user_ids)
        code = catalogue.items.encode(factors.item_ids)
        self._items = _Items.of(factors, np.flatnonzero(catalogue.is_inside(code)))
        self._sweep = Sweep(catalogue, code[self._items.rows])

    def place(self, batch: Batch, depth: int | None, top: int = 0) -> Placements:
        sweep, items = self._sweep, self._items
        if batch.offer:
            sweep, columns = sweep.among(batch.offer.is_offered)
            items = items[columns]
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            return in_parts(
                batch,
                batch.seen.counts,
                lambda part: sweep.place(part, self._groups(part, items), depth, top, pool.map),
            )

    def score(self, batch: Batch, pairs: Pairs) -> Floats:
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            return self._sweep.score(batch, self._groups(batch, self._items), pairs, pool.map)

    def _groups(self, batch: Batch, items: "_Items") -> list[Group]:
        served, vectors = self._vectors(batch)
        if not len(served) or not len(self._items.rows):
            return []
        threads = pl.thread_pool_size()
        groups = min(len(served), threads * -(-len(served) // (threads * _GROUP_USERS)))
        parts = zip(np.array_split(served, groups), np.array_split(vectors, groups), strict=True)
        return [Group(requests, _Products(rows, items)) for requests, rows in parts]

    def _vectors(self, batch: Batch) -> tuple[Ints, Numbers]:
        """Return the requests that have a vector, and those vectors."""
        if not self._by_seeds:
            row = self._keys.encode(batch.user_ids)
            return np.flatnonzero(row != UNKNOWN), self._factors.user_factors[row[row != UNKNOWN]]
        assert batch.seeds is not None
        row = self._keys.encode(batch.catalogue.items.ids.gather(batch.seeds.item))
        request, vectors = (
            batch.seeds.request[row != UNKNOWN],
            self._factors.item_factors[row[row != UNKNOWN]],
        )
        first, _ = runs(request)
        return request[first], np.add.reduceat(vectors, first, dtype=np.float64)


class _Items:
    """The item vectors by column: highest possible score first. The matrix itself is never copied."""

    def __init__(self, factors: Factors, rows: Ints, length: Floats, bias: Floats) -> None:
        self._factors = factors
        self.biased = factors.item_bias is not None
        self.rows, self.length, self.bias = rows, length, bias
        self.longest_from = np.maximum.accumulate(length[::-1])[::-1]
        self.highest_bias_from = np.maximum.accumulate(bias[::-1])[::-1]
        self.size = (length + np.abs(bias)).max(initial=0)

    @classmethod
    def of(cls, factors: Factors, rows: Ints) -> "_Items":
        """Put these rows of the matrix in order."""
        bias = np.zeros(len(rows)) if factors.item_bias is None else factors.item_bias[rows].astype(float)
        length = _lengths(factors.item_factors)[rows]
        askers = factors.user_factors if len(factors.user_ids) else factors.item_factors
        typical_user = np.median(_lengths(askers[:: len(askers) // 1000 + 1]))
        order = np.argsort(-(length * (typical_user or 1) + bias))
        return cls(factors, rows, length, bias)[order]

    def __getitem__(self, columns: Ints) -> "_Items":
        return _Items(self._factors, self.rows[columns], self.length[columns], self.bias[columns])

    def vectors(self, columns: slice | Ints) -> Floats:
        return self.extended(self._factors.item_factors.take(self.rows[columns], axis=0), self.bias[columns])

    def extended(self, vectors: Numbers, last: Floats | float) -> Floats:
        """In float64. A bias is one more factor, which is 1 for every user."""
        extended = np.empty((len(vectors), vectors.shape[1] + self.biased))
        extended[:, : vectors.shape[1]] = vectors
        if self.biased:
            extended[:, -1] = last
        return extended


class _Products:
    """The `Scorer` of one group of users."""

    def __init__(self, vectors: Numbers, items: _Items) -> None:
        self._items = items
        self._length = _lengths(vectors)
        self._exact = items.extended(vectors, 1.0)
        shortest, longest = _FLOAT32_LENGTHS
        fits = all(size == 0 or shortest < size < longest for size in (self._length.max(), items.size))
        self._dtype = np.dtype("float32" if fits else "float64")
        self._rough = self._exact.astype(self._dtype, copy=False)

    def pair_scores(self, pairs: Pairs) -> tuple[Floats, Floats]:
        scores = np.empty(len(pairs))
        for first in range(0, len(pairs), _PAIRS_AT_ONCE):
            rows = slice(first, first + _PAIRS_AT_ONCE)
            item_vectors = self._items.vectors(pairs.item[rows])
            kernel.exact_scores(self._exact, pairs.request[rows], item_vectors, scores[rows])
        return scores, np.zeros(len(pairs))

    def tally(self, users: Ints, columns: slice, standings: Standings) -> None:
        items = self._items.vectors(columns)
        panels = _panels(items, self._dtype)
        room = _aligned((ROWS, len(panels) * PANEL), self._dtype)
        tile = Tile(users, columns.start, columns.stop, room, self._slack(users, columns), self._exact, items)
        kernel.multiply_and_tally(tile, self._rough, panels, standings)

    def ceiling(self, users: Ints, first_column: int) -> Floats:
        """By Cauchy-Schwarz, a dot product is at most the product of the two lengths."""
        product = self._length[users] * self._items.longest_from[first_column]
        bias = self._items.highest_bias_from[first_column]
        ceiling: Floats = product + bias + _CEILING_MARGIN * (product + abs(bias))
        return ceiling

    def _slack(self, users: Ints, columns: slice) -> Floats:
        """Per user, a bound on the error of a rough score, in whatever order its terms are added."""
        precision, longest = np.finfo(self._dtype), self._items.length[columns].max()
        terms = self._length[users] * longest + np.abs(self._items.bias[columns]).max()
        underflow = float(precision.tiny) * (1 + self._length[users] + longest)
        return np.where(terms > 0, (self._exact.shape[1] + 4) * (float(precision.eps) * terms + underflow), 0)


def _panels(vectors: Floats, dtype: np.dtype[Any]) -> Numbers:
    """The vectors as `multiply` reads them: PANEL at a time, factor by factor, padded with zeros."""
    if spare := -len(vectors) % LANES:
        vectors = np.pad(vectors, [(0, spare), (0, 0)])
    panels = _aligned((len(vectors) // PANEL, vectors.shape[1], PANEL), dtype)
    panels[:] = vectors.reshape(len(panels), PANEL, -1).transpose(0, 2, 1)
    return panels


def _aligned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Numbers:
    """An empty array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + _CACHE_LINE, dtype=np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE :][:size].view(dtype).reshape(shape)


def _lengths(vectors: Numbers) -> Floats:
    """Euclidean lengths, rounded up where squares underflow, so that only a zero vector has length 0."""
    lengths: Floats = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    tiny = np.flatnonzero(lengths < 1e-140)
    lengths[tiny] = 1e-140 * vectors[tiny].any(axis=1)
    return lengths
