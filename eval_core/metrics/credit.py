"""What one placement earns by its position, in expectation over the orders of its tie."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from eval_core.common.arrays import Floats, Ints, ranges, slices_of_weight
from eval_core.metrics.running_sums import HARMONIC, RunningSum, log_choose

# How many outcomes are spelled out at a time, and the chance below which one is left out.
_OUTCOMES_AT_ONCE = 1 << 17
NEGLIGIBLE = 1e-14


@dataclass(frozen=True)
class Shapes:
    """All that matters about each placement's surroundings."""

    above: Ints
    tied: Ints
    relevant_above: Ints
    relevant_tied: Ints
    relevant: Ints | None = None  # the request's number of relevant items, where a credit needs it

    @classmethod
    def untied(cls, above: Ints, relevant_above: Ints, relevant: Ints | None = None) -> "Shapes":
        alone = np.ones(len(above), dtype=np.int64)
        return cls(above, alone, relevant_above, alone, relevant)

    def within(self, k: Ints | int | None) -> tuple[Ints, Ints]:
        """Return the slots above each tie, and how many of its own come before the cutoff."""
        inside = self.tied if k is None else np.clip(k - self.above, 0, self.tied)
        return np.where(inside > 0, self.above, 0), inside


@dataclass(frozen=True)
class Credit(ABC):
    """One way to value an item at position p ≤ k. The item is equally likely at each slot of its tie."""

    k: int | None
    needs_relevant: ClassVar[bool] = False

    @abstractmethod
    def expected(self, shapes: Shapes) -> Floats: ...


class Hit(Credit):
    """The item earns 1."""

    def expected(self, shapes: Shapes) -> Floats:
        return shapes.within(self.k)[1] / shapes.tied


class HitWithinRelevant(Credit):
    """The item earns 1 if p is at most the number of relevant items."""

    needs_relevant = True

    def expected(self, shapes: Shapes) -> Floats:
        return shapes.within(shapes.relevant)[1] / shapes.tied


@dataclass(frozen=True)
class Discounted(Credit):
    """The item earns `discount(p)`, which may be any function of an array of positions."""

    discount: Callable[[Floats], Floats]

    def expected(self, shapes: Shapes) -> Floats:
        above, inside = shapes.within(self.k)
        return _running_sum(self.discount).between(above, above + inside) / shapes.tied


_running_sum = lru_cache(maxsize=64)(RunningSum)


def log2_discount(position: Floats) -> Floats:
    return 1 / np.log2(position + 1)


def max_discount(position: Floats) -> Floats:
    return 1 / np.maximum(1, np.log2(position))


class Position(Credit):
    """The item earns its position p."""

    def expected(self, shapes: Shapes) -> Floats:
        return shapes.above + (shapes.tied + 1) / 2


class OthersAbove(Credit):
    """The item earns the number of items above it that are not relevant."""

    def expected(self, shapes: Shapes) -> Floats:
        return np.asarray(shapes.above - shapes.relevant_above + (shapes.tied - shapes.relevant_tied) / 2)


class PrecisionAtHit(Credit):
    """The item earns the precision at p."""

    def expected(self, shapes: Shapes) -> Floats:
        above, inside = shapes.within(self.k)
        # At slot i there are relevant_above + 1 + (i − 1) · density hits, to be divided by above + i.
        density = (shapes.relevant_tied - 1) / np.maximum(shapes.tied - 1, 1)
        reciprocals = HARMONIC.between(above, above + inside)
        earlier_slots = np.where(inside > 1, inside - (above + 1) * reciprocals, 0.0)
        return ((shapes.relevant_above + 1) * reciprocals + density * earlier_slots) / shapes.tied


class FirstHit(Credit):
    """The item earns 1 if no relevant item is above it."""

    def expected(self, shapes: Shapes) -> Floats:
        inside = shapes.within(self.k)[1] * (shapes.relevant_above == 0)
        return _chance_of_any_hit(shapes.tied, shapes.relevant_tied, inside) / shapes.relevant_tied


class ReciprocalOfFirstHit(Credit):
    """The item earns 1 / p if no relevant item is above it."""

    def expected(self, shapes: Shapes) -> Floats:
        above, inside = shapes.within(self.k)
        inside = inside * (shapes.relevant_above == 0)
        return (
            _reciprocal_of_first_hit(above, shapes.tied, shapes.relevant_tied, inside) / shapes.relevant_tied
        )


def _chance_of_any_hit(tied: Ints, relevant: Ints, inside: Ints) -> Floats:
    # There is no hit when every relevant item takes one of the slots past the cutoff.
    outside = tied - inside
    log_miss = log_choose(np.maximum(outside, relevant), relevant) - log_choose(tied, relevant)
    return np.select([relevant == 1, outside < relevant], [inside / tied, 1.0], 0.0 - np.expm1(log_miss))


def _reciprocal_of_first_hit(above: Ints, tied: Ints, relevant: Ints, inside: Ints) -> Floats:
    expected = HARMONIC.between(above, above + inside) / tied
    # With several relevant items in the tie there is no closed form: add up each slot's chance of being first.
    shared = np.flatnonzero((relevant > 1) & (inside > 0))
    likely = np.ceil(-np.log(NEGLIGIBLE) * tied / relevant).astype(np.int64)
    slots = np.minimum(np.minimum(inside, tied - relevant + 1), likely)
    for part in slices_of_weight(slots[shared], _OUTCOMES_AT_ONCE):
        rows = shared[part]
        shape, slot = np.repeat(rows, slots[rows]), ranges(1, slots[rows])
        log_chance = log_choose(tied[shape] - slot, relevant[shape] - 1) - log_choose(
            tied[shape], relevant[shape]
        )
        expected[rows] = np.bincount(shape, np.exp(log_chance) / (above[shape] + slot))[rows]
    return expected
