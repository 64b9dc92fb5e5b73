"""The rounding noise of a scoring function.

A matrix product rounds differently in blocks of different shapes. Taken at its word, a model whose items
all share one vector would put a relevant item above every other about half the time. So the noise is
measured, and scores that differ by no more than it tie. A function without noise is ranked exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from eval_core.arrays import Floats, Ints, Numbers

Ask = Callable[[Numbers, Ints], Floats]

_REFERENCE_ITEMS = 15
_SAMPLE_USERS, _SAMPLE_ITEMS = 64, 512
# Differences beyond bfloat16's rounding are a model's own randomness. Each pair's one score then stands.
_MOST_ROUNDING = 2.0**-5
_FLAT = 2.0**-18  # a spread of scores, as a share of the typical score, that float32 rounding explains


@dataclass(frozen=True)
class Noise:
    """How far rounding may move a score, as a share of its own size plus its user's scale."""

    share: float
    typical: float  # the size of a score over all users
    reference: Ints  # the codes of the items that give a user's scale

    @classmethod
    def measure(cls, ask: Ask, user_ids: Numbers, codes: Ints) -> Self:
        """Ask for the same pairs in a large block, a small one, single rows and single columns."""
        user_ids, codes = user_ids[:_SAMPLE_USERS], _spread(codes, _SAMPLE_ITEMS)
        some = _spread(np.arange(len(codes)), _REFERENCE_ITEMS)
        scores, reference = ask(user_ids, codes)[:, some], codes[some]
        again = [
            ask(user_ids, reference),
            np.vstack([ask(user, reference) for user in np.split(user_ids, len(user_ids))]),
            np.hstack([ask(user_ids, item) for item in np.split(reference, len(reference))]),
        ]
        typical = float(np.median(np.abs(scores)))
        size = np.abs(scores) + _scales(scores, typical)[:, None]
        share = float(np.max(np.abs(np.array(again) - scores) / np.where(size > 0, size, np.inf)))
        # Twice the largest difference in the sample covers the pairs outside it.
        return cls(2 * share if share < _MOST_ROUNDING else 0.0, typical, reference)

    def scales(self, ask: Ask, user_ids: Numbers) -> Floats:
        if not self.share:
            return np.zeros(len(user_ids))
        return _scales(ask(user_ids, self.reference), self.typical)

    def around(self, scores: Floats, scales: Floats) -> Floats:
        return self.share * (np.abs(scores) + scales)


def _spread(values: Ints, most: int) -> Ints:
    return values[:: -(-len(values) // most)]


def _scales(scores: Floats, typical: float) -> Floats:
    """The size of the terms behind each row's scores, which a sum near zero does not show."""
    own = np.median(np.abs(scores), axis=1)
    return np.where(np.ptp(scores, axis=1) <= _FLAT * typical, np.maximum(own, typical), own)
