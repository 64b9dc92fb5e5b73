"""The rounding noise of a scoring function.

A matrix product rounds differently in blocks of different shapes. Taken at its word, a model whose items
all share one vector would put a relevant item above every other about half the time. So the noise is
measured, and scores that differ by no more than it tie. A function without noise is ranked exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from eval_core.common.arrays import Floats, Ints, Numbers
from eval_core.errors import InputError

Ask = Callable[[Numbers, Ints], Floats]

_REFERENCE_ITEMS = 15
_SAMPLE_USERS, _SAMPLE_ITEMS = 64, 512
# Differences beyond bfloat16's rounding are a mistake, or randomness: then each pair's one score stands.
_MOST_ROUNDING = 2.0**-5
_FLOAT32_ROUNDING = 2.0**-18


@dataclass(frozen=True)
class Noise:
    """How far rounding may move a score, as a share of its own size plus its user's scale."""

    share: float
    largest: float  # the size of the largest score that was seen to move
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
        moved = np.abs(np.array(again) - scores).max(axis=0)
        # Against the largest score, because a sum near zero keeps the rounding errors of its terms.
        largest = float(np.abs(scores[moved > 0]).max(initial=0))
        if moved.max() < _MOST_ROUNDING * largest:
            # Twice the widest move in the sample covers the pairs outside it.
            return cls(2 * float(moved.max()) / largest, largest, reference)
        is_wide = moved.max() > _FLOAT32_ROUNDING * np.abs(scores).max()
        if is_wide and np.array_equal(again[0], ask(user_ids, reference)):
            raise InputError(
                "The scoring function gives a pair different scores depending on the other users and items "
                "in the call, so its scores cannot be compared. Return raw scores, such as logits, not a "
                "softmax, ranks or other values scaled within the call."
            )
        return cls(0.0, largest, reference)

    def scales(self, ask: Ask, user_ids: Numbers) -> Floats:
        """The size of each user's usual score, which filters such as -1e9 must not inflate."""
        if not self.share:
            return np.zeros(len(user_ids))
        scores = ask(user_ids, self.reference)
        usual = np.minimum(np.median(np.abs(scores), axis=1), self.largest)
        # Scores that are all the same say nothing of the size of their terms.
        return np.where(np.ptp(scores, axis=1) <= self.share * self.largest, self.largest, usual)

    def around(self, scores: Floats, scales: Floats) -> Floats:
        return self.share * (np.abs(scores) + scales)


def _spread(values: Ints, most: int) -> Ints:
    return values[:: -(-len(values) // most)]
