"""Sums of a term over a span of positions, in constant time and to full precision."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from eval_core.common.arrays import Floats, Ints

_COARSE_STEP = 2.0**-20
# A coarse part and a remainder. As one complex number they are fetched and added together.
Parts = NDArray[np.complex128]


class RunningSum:
    """Σ term(p) for p in (after, through].

    Subtracting two plain cumulative sums loses the digits that the sums have in common. So each term is
    split into a coarse part, whose sums are exact, and a remainder too small for its rounding to matter.

    >>> LOG_FACTORIAL.between(np.array([999_999]), np.array([1_000_000])).item() == np.log(1e6).item()
    True
    """

    def __init__(self, term: Callable[[Floats], Floats]) -> None:
        self.term = term
        self._sums: Parts = np.zeros(1, dtype=complex)

    def between(self, after: Ints | int, through: Ints) -> Floats:
        sums = self.reaching(int(through.max(initial=0)))
        return joined(sums.take(through) - sums.take(after))

    def reaching(self, position: int) -> Parts:
        """The sums through each position from 0 to at least this one."""
        sums = self._sums  # Read once: another thread may be replacing it.
        if position >= len(sums):
            terms = np.concatenate([[0.0], self.term(np.arange(1.0, 2 ** position.bit_length()))])
            coarse = np.round(terms / _COARSE_STEP) * _COARSE_STEP
            self._sums = sums = np.cumsum(coarse + 1j * (terms - coarse))
        return sums


def joined(parts: Parts) -> Floats:
    return parts.real + parts.imag


HARMONIC = RunningSum(lambda position: 1 / position)
LOG_FACTORIAL = RunningSum(np.log)


def log_choose(pool: Ints, taken: Ints) -> Floats:
    """log comb(pool, taken), for 0 ≤ taken ≤ pool."""
    return joined(log_choose_parts(LOG_FACTORIAL.reaching(int(pool.max(initial=0))), pool, taken))


def log_choose_parts(log_factorials: Parts, pool: Ints | int, taken: Ints | int) -> Parts:
    """Return `log_choose` before its parts are joined, so that several can be added without loss."""
    parts: Parts = log_factorials[pool] - log_factorials[pool - taken] - log_factorials[taken]
    return parts
