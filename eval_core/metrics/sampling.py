"""Credit among uniformly sampled negatives: the exact expectation over draws, with no seed and no noise."""

from collections.abc import Collection, Iterator

import numpy as np

from eval_core.common.arrays import Floats, Ints, distinct
from eval_core.metrics.credit import NEGLIGIBLE, Credit, Shapes
from eval_core.metrics.hypergeometric import distributions


def sampled_credits(
    shapes: Shapes, negatives: Ints, size: int, depth: int | None, wanted: Collection[Credit]
) -> dict[Credit, Floats]:
    """Return each placement's expected credits when `size` of its request's `negatives` are drawn to compete."""
    # Relevant items are never sampled away, so their part of a shape is the same in every draw.
    examples, fixed_part = distinct(*shapes.columns[2:])
    fixed = shapes[examples]
    higher, level = others_around(shapes, negatives)
    cases, case_of = distinct(fixed_part, negatives, higher, level)
    fixed_part = fixed_part[cases]

    expected = np.zeros((len(wanted), len(cases)))
    for rows, x, y, chance in _draws(negatives[cases], higher[cases], level[cases], size, depth):
        most_x, most_y = int(x.max()) + 1, int(y.max()) + 1
        outcome = ((fixed_part[rows] * most_x + x) * most_y + y).ravel()
        few, outcome_of = distinct(outcome)
        example, x, y = np.unravel_index(outcome[few], (len(examples), most_x, most_y))
        drawn = with_others(fixed[example], x, y)
        for sums, credit in zip(expected, wanted, strict=True):
            earned = credit.expected(drawn).take(outcome_of).reshape(chance.shape)
            np.add.at(sums, rows, np.einsum("or,or->r", earned, chance))
    return {credit: values[case_of] for credit, values in zip(wanted, expected, strict=True)}


def others_around(shapes: Shapes, negatives: Ints) -> tuple[Ints, Ints]:
    """Return how many of the negatives stand above each placement, and how many tie with it."""
    # A list can have more slots than there are negatives: gaps, repeats and unknown items fill slots too.
    higher = np.minimum(shapes.above - shapes.relevant_above, negatives)
    return higher, np.minimum(shapes.tied - shapes.relevant_tied, negatives - higher)


def with_others(shapes: Shapes, higher: Ints, level: Ints) -> Shapes:
    """Return the same relevant items, with so many negatives above each and so many in its tie."""
    return Shapes(shapes.relevant_above + higher, shapes.relevant_tied + level, *shapes.columns[2:])


def _draws(
    pool: Ints, higher: Ints, level: Ints, size: int, depth: int | None
) -> Iterator[tuple[Ints, Ints, Ints, Floats]]:
    """Some rows at a time, and down a column for each: x higher negatives drawn, y level ones, their chance."""
    draws = np.minimum(size, pool)
    # Outside a tie, and in the tie that ends a ranking, x settles y.
    is_settled = (level == 0) | (higher + level == pool)
    for settled in (True, False):
        among = np.flatnonzero(is_settled == settled)
        for part, x, chance in distributions(pool[among], higher[among], draws[among], below=depth):
            rows = among[part]
            if settled:
                yield rows, x, (draws[rows] - x) * (level[rows] > 0), chance
                continue
            likely = np.nonzero(chance > NEGLIGIBLE)
            rows, x, given = rows[likely[1]], x[likely], chance[likely]
            rest = pool[rows] - higher[rows]
            for subpart, y, chance in distributions(rest, level[rows], draws[rows] - x, given=given):
                yield rows[subpart], x[subpart], y, chance
