"""Credit among uniformly sampled negatives: the exact expectation over draws, with no seed and no noise."""

from collections.abc import Collection, Iterator
from functools import cache

import numpy as np

from eval_core.arrays import Floats, Ints, distinct, ranges, slices_of_weight, starts_of
from eval_core.metrics.credit import NEGLIGIBLE, OUTCOMES_AT_ONCE, Credit, Shapes, credits
from eval_core.metrics.running_sums import LOG_FACTORIAL, log_choose


def sampled_credits(
    shapes: Shapes, negatives: Ints, size: int, depth: int | None, wanted: Collection[Credit]
) -> dict[Credit, Floats]:
    """Each placement's expected credits when `size` of its user's `negatives` are drawn to compete."""
    rows, shape_of = distinct(*shapes.columns, negatives)
    shapes, pool = shapes[rows], negatives[rows]
    # A list can have more slots than there are negatives: gaps, repeats and unknown items fill slots too.
    higher = np.minimum(shapes.above - shapes.relevant_above, pool)
    level = np.minimum(shapes.tied - shapes.relevant_tied, pool - higher)

    # Many shapes face the same negatives, and differ only in the relevant items around them.
    faced, faces = distinct(pool, higher, level)
    expected = {credit: np.zeros(len(rows)) for credit in wanted}
    by_face = np.argsort(faces, kind="stable")
    starts = starts_of(faces[by_face], len(faced))
    for part, face, x, y, chance in _draws(pool[faced], higher[faced], level[faced], size, depth):
        own = by_face[starts[part.start] : starts[part.stop]]
        outcome_starts, own_face = starts_of(face, part.stop - part.start), faces[own] - part.start
        counts = np.diff(outcome_starts)[own_face]
        for some in slices_of_weight(counts, OUTCOMES_AT_ONCE):
            at, outcome = own[some], ranges(outcome_starts[own_face[some]], counts[some])
            shape = np.repeat(np.arange(len(at)), counts[some])
            relevant_above, relevant_tied = shapes.relevant_above[at][shape], shapes.relevant_tied[at][shape]
            drawn = Shapes(
                relevant_above + x[outcome], relevant_tied + y[outcome], relevant_above, relevant_tied
            )
            weight = chance[outcome]
            for credit, earned in credits(drawn, wanted).items():
                expected[credit][at] = np.bincount(shape, weight * earned, minlength=len(at))
    return {credit: values[shape_of] for credit, values in expected.items()}


def _draws(
    pool: Ints, higher: Ints, level: Ints, size: int, depth: int | None
) -> Iterator[tuple[slice, Ints, Ints, Ints, Floats]]:
    """For a slice of rows at a time: the row in it, x higher negatives drawn, y level ones, and their chance."""
    draws = np.minimum(size, pool)
    fewest, most = _likely_range(pool, higher, draws)
    most = most if depth is None else np.minimum(most, depth - 1)
    fewest_level, most_level = _likely_range(pool - higher, level, draws)
    outcomes = np.maximum(most - fewest + 1, 0) * (most_level - fewest_level + 1)
    for part in slices_of_weight(outcomes, OUTCOMES_AT_ONCE):
        row, x, chance = _outcomes(pool[part], higher[part], draws[part], fewest[part], most[part])
        rest = (pool - higher)[part][row], level[part][row], draws[part][row] - x
        source, y, chance = _outcomes(*rest, *_likely_range(*rest), given=chance)
        yield part, row[source], x[source], y, chance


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
