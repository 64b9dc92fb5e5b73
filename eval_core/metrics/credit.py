"""What one placement earns, in expectation over the orders of its tie."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eval_core.common.arrays import Floats, Ints, distinct, ranges, slices_of_weight
from eval_core.metrics.running_sums import DISCOUNTS, HARMONIC, log_choose

# How many outcomes are spelled out at a time, and the chance below which one is left out.
OUTCOMES_AT_ONCE = 1 << 17
NEGLIGIBLE = 1e-14


class Credit(NamedTuple):
    """One way to value an item at position p ≤ k. Past k every credit is 0.

    `hit` is 1; `log2` and `max` are those discounts of p; `precision` is the precision at p. `first` is 1
    and `first_reciprocal` 1 / p, if no relevant item is above it.
    """

    kind: str
    k: int | None

    def __str__(self) -> str:
        return f"{self.kind}@{self.k}"


@dataclass(frozen=True)
class Shapes:
    """All that matters about each placement's surroundings."""

    above: Ints
    tied: Ints
    relevant_above: Ints
    relevant_tied: Ints

    def __getitem__(self, rows: Ints | slice) -> "Shapes":
        return Shapes(*(column[rows] for column in self.columns))

    @property
    def columns(self) -> tuple[Ints, Ints, Ints, Ints]:
        return self.above, self.tied, self.relevant_above, self.relevant_tied

    @classmethod
    def untied(cls, above: Ints, relevant_above: Ints) -> "Shapes":
        alone = np.ones(len(above), dtype=np.int64)
        return cls(above, alone, relevant_above, alone)


def credits(shapes: Shapes, wanted: Collection[Credit]) -> dict[Credit, Floats]:
    """Each wanted credit for each placement. Millions of placements share a few thousand shapes."""
    rows, shape_of = distinct(*shapes.columns)
    few = shapes[rows]
    return {credit: _expected(few, credit)[shape_of] for credit in wanted}


def _expected(shapes: Shapes, credit: Credit) -> Floats:
    above, tied, relevant_above, relevant_tied = shapes.columns
    # The item is equally likely at each slot of its tie. `inside` of those slots come before the cutoff.
    inside = tied if credit.k is None else np.clip(credit.k - above, 0, tied)
    above = np.where(inside > 0, above, 0)
    if credit.kind == "hit":
        return inside / tied
    if credit.kind in DISCOUNTS:
        return DISCOUNTS[credit.kind].between(above, above + inside) / tied
    if credit.kind == "precision":
        # At slot i there are relevant_above + 1 + (i − 1) · density hits, to be divided by above + i.
        density = (relevant_tied - 1) / np.maximum(tied - 1, 1)
        reciprocals = HARMONIC.between(above, above + inside)
        earlier_slots = np.where(inside > 1, inside - (above + 1) * reciprocals, 0.0)
        return ((relevant_above + 1) * reciprocals + density * earlier_slots) / tied
    inside = np.where(relevant_above == 0, inside, 0)
    if credit.kind == "first":
        return _chance_of_any_hit(tied, relevant_tied, inside) / relevant_tied
    return _reciprocal_of_first_hit(above, tied, relevant_tied, inside) / relevant_tied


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
    for part in slices_of_weight(slots[shared], OUTCOMES_AT_ONCE):
        rows = shared[part]
        shape, slot = np.repeat(rows, slots[rows]), ranges(1, slots[rows])
        log_chance = log_choose(tied[shape] - slot, relevant[shape] - 1) - log_choose(
            tied[shape], relevant[shape]
        )
        expected[rows] = np.bincount(shape, np.exp(log_chance) / (above[shape] + slot))[rows]
    return expected
