"""Sums of a term over a span of positions, in constant time and to full precision."""

from collections.abc import Callable

import numpy as np

from eval_core.arrays import Floats, Ints

_COARSE_STEP = 2.0**-20


class RunningSum:
    """Σ term(p) for p in (after, through].

    Subtracting two plain cumulative sums loses the digits that the sums have in common. So each term is
    split into a coarse part, whose sums are exact, and a remainder too small for its rounding to matter.

    >>> LOG_FACTORIAL.between(np.array([999_999]), np.array([1_000_000])).item() == np.log(1e6).item()
    True
    """

    def __init__(self, term: Callable[[Floats], Floats]) -> None:
        self.term = term
        self._tables = np.zeros(1), np.zeros(1)

    def between(self, after: Ints | int, through: Ints) -> Floats:
        coarse, fine = self._reaching(int(through.max(initial=0)))
        return (coarse[through] - coarse[after]) + (fine[through] - fine[after])

    def _reaching(self, position: int) -> tuple[Floats, Floats]:
        tables = self._tables  # Read once: another thread may be replacing them.
        if position >= len(tables[0]):
            terms = np.concatenate([[0.0], self.term(np.arange(1.0, 2 ** position.bit_length()))])
            coarse = np.round(terms / _COARSE_STEP) * _COARSE_STEP
            self._tables = tables = np.cumsum(coarse), np.cumsum(terms - coarse)
        return tables


DISCOUNTS = {
    "log2": RunningSum(lambda position: 1 / np.log2(position + 1)),
    "max": RunningSum(lambda position: 1 / np.maximum(1, np.log2(position))),
}
HARMONIC = RunningSum(lambda position: 1 / position)
LOG_FACTORIAL = RunningSum(np.log)


def log_choose(pool: Ints, taken: Ints) -> Floats:
    """log comb(pool, taken), for 0 ≤ taken ≤ pool."""
    fewer = np.minimum(taken, pool - taken)
    return LOG_FACTORIAL.between(pool - fewer, pool) - LOG_FACTORIAL.between(0, fewer)
