"""Credit among uniformly sampled negatives: the exact expectation over draws, with no seed and no noise."""

from collections.abc import Collection
from functools import cache

import numpy as np

from eval_core.arrays import Floats, Ints, distinct, ranges, slices_of_weight
from eval_core.metrics.credit import NEGLIGIBLE, OUTCOMES_AT_ONCE, Credit, Shapes, credits
from eval_core.metrics.running_sums import LOG_FACTORIAL, log_choose


def sampled_credits(
    shapes: Shapes, negatives: Ints, size: int, depth: int | None, wanted: Collection[Credit]
) -> dict[Credit, Floats]:
    """Each placement's expected credits when `size` of its user's `negatives` are drawn to compete."""
    rows, shape_of = distinct(*shapes.columns, negatives)
    shapes, pool = shapes[rows], negatives[rows]
    draws = np.minimum(size, pool)
    # A list can have more slots than there are negatives: gaps, repeats and unknown items fill slots too.
    higher = np.minimum(shapes.above - shapes.relevant_above, pool)
    level = np.minimum(shapes.tied - shapes.relevant_tied, pool - higher)

    fewest, most = _likely_range(pool, higher, draws)
    if depth is not None:
        most = np.minimum(most, depth - 1 - shapes.relevant_above)
    counts = np.maximum(most - fewest + 1, 0)
    fewest_level, most_level = _likely_range(pool - higher, level, draws)

    expected = {credit: np.zeros(len(rows)) for credit in wanted}
    for part in slices_of_weight(counts * (most_level - fewest_level + 1), OUTCOMES_AT_ONCE):
        # First how many negatives above the item are drawn, then how many of those level with it.
        shape, x, chance = _outcomes(pool[part], higher[part], draws[part], fewest[part], most[part])
        at = shape + part.start
        rest = pool[at] - higher[at], level[at], draws[at] - x
        source, y, chance = _outcomes(*rest, *_likely_range(*rest), given=chance)
        shape, at = shape[source], at[source]
        relevant_above, relevant_tied = shapes.relevant_above[at], shapes.relevant_tied[at]
        drawn = Shapes(relevant_above + x[source], relevant_tied + y, relevant_above, relevant_tied)
        for credit, earned in credits(drawn, wanted).items():
            expected[credit][part] = np.bincount(shape, chance * earned, minlength=part.stop - part.start)
    return {credit: values[shape_of] for credit, values in expected.items()}


def _outcomes(
    pool: Ints, marked: Ints, draws: Ints, fewest: Ints, most: Ints, given: Floats | None = None
) -> tuple[Ints, Ints, Floats]:
    """The hypergeometric distribution of each row: the row, a number of marked items drawn, its chance."""
    counts = np.maximum(most - fewest + 1, 0)
    row, hits = np.repeat(np.arange(len(pool)), counts), ranges(fewest, counts)
    ways = log_choose(marked[row], hits) + log_choose((pool - marked)[row], draws[row] - hits)
    chance = np.exp(ways - log_choose(pool, draws)[row])
    if given is not None:
        chance *= given[row]
    kept = np.flatnonzero(chance > NEGLIGIBLE)
    return row[kept], hits[kept], chance[kept]


def _likely_range(pool: Ints, marked: Ints, draws: Ints) -> tuple[Ints, Ints]:
    """The fewest and the most marked items that a draw can hold with more than negligible chance."""
    means = _means_that_reach(int(draws.max(initial=0)))

    def most_of(kind: Ints) -> Ints:
        likely: Ints = np.searchsorted(means, draws * kind / np.maximum(pool, 1))
        return likely.clip(max=np.minimum(kind, draws))

    return draws - most_of(pool - marked), most_of(marked)


@cache
def _means_that_reach(draws: int) -> Floats:
    """For t = 1, 2, …: the mean above which t hits matter, by the bound P(X ≥ t) ≤ mean^t / t!."""
    hits = np.arange(1, draws + 1)
    means: Floats = np.exp((np.log(NEGLIGIBLE) + LOG_FACTORIAL.between(0, hits)) / hits)
    return means
