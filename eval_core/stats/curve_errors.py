"""Carry the error of a measured position curve into the intervals of rewards, by a jackknife over groups of users.

Every user's reward rests on the same curve, so users are no longer independent. Groups of them are, once each group
is charged with what its own shuffled requests did to the curve, and through that to everyone's rewards.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats, Ints
from eval_core.common.hashes import hash_ids

GROUPS = 100


def groups_of(user_ids: pl.Series) -> Ints:
    """Return each user's group, which is the same in every window."""
    return (hash_ids(user_ids) % np.uint64(GROUPS)).astype(np.int64)


def sum_by_group(group: Ints, values: Floats | Ints) -> Floats:
    return np.bincount(group, values, GROUPS).astype(np.float64)


@dataclass(frozen=True, eq=False)
class CurveErrors:
    """Each group's part in the error of a measured curve."""

    pool: Ints  # by position: which estimate it has, as deep positions share one
    parts: Floats  # by group and estimate: what the group adds to its logarithm. The parts sum to 0

    @property
    def columns(self) -> list[str]:
        """The names under which a run keeps each estimate's parts, and each user's slope."""
        return [f"slope_{pool + 1}" for pool in range(self.parts.shape[1])]

    def table(self) -> pl.DataFrame:
        return pl.DataFrame(self.parts, self.columns, orient="row")


def reward_shifts(parts: Floats, slopes: Sequence[float]) -> Floats:
    """Return what each group adds to a sum of rewards through the curve, given that sum's slopes."""
    return np.asarray(parts @ np.array(slopes))
