"""How many marked items a draw without replacement holds, for many draws at once."""

from collections.abc import Iterator

import numpy as np

from eval_core.common.arrays import Floats, Ints, stable_order
from eval_core.metrics.credit import NEGLIGIBLE, OUTCOMES_AT_ONCE
from eval_core.metrics.running_sums import LOG_FACTORIAL, log_choose


def distributions(
    pool: Ints, marked: Ints, draws: Ints, *, below: int | None = None, given: Floats | float = 1.0
) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Some rows at a time, and down a column for each: numbers of marked items drawn, and their chances.

    Chances are multiplied by `given`. Numbers from `below` on, and negligible ones, may be left out.

    >>> [(_, hits, chance)] = distributions(np.array([4]), np.array([2]), np.array([2]))
    >>> hits.ravel().tolist(), (6 * chance).ravel().round(9).tolist()
    ([0, 1, 2], [1.0, 4.0, 1.0])
    """
    given = np.broadcast_to(given, len(pool))
    fewest, most = _likely_range(pool, marked, draws, given)
    widths = (most if below is None else np.minimum(most, below - 1)) - fewest + 1
    waiting = stable_order(-widths)[: np.count_nonzero(widths > 0)]
    while len(waiting):
        width = int(widths[waiting[0]])
        rows, waiting = np.split(waiting, [max(1, OUTCOMES_AT_ONCE // width)])
        hits, chance = _from_fewest(pool[rows], marked[rows], draws[rows], fewest[rows], width, given[rows])
        yield rows, hits, chance


def _from_fewest(
    pool: Ints, marked: Ints, draws: Ints, fewest: Ints, width: int, given: Floats
) -> tuple[Ints, Floats]:
    """Each chance follows from the one before it. Past what is possible, the last number repeats at chance 0."""
    steps = np.arange(width)[:, None]
    chance = np.empty((width, len(pool)))
    ways = log_choose(marked, fewest) + log_choose(pool - marked, draws - fewest)
    chance[0] = given * np.exp(ways - log_choose(pool, draws))
    taken, ratio = steps[:-1].astype(np.float64), chance[1:]
    np.multiply((marked - fewest) - taken, (draws - fewest) - taken, out=ratio)
    ratio /= ((fewest + 1) + taken) * ((pool - marked - draws + fewest + 1) + taken)
    for step in range(1, width):  # several times quicker than `cumprod`, which goes down one column at a time
        chance[step] *= chance[step - 1]
    return np.minimum(fewest + steps, np.minimum(marked, draws)), chance


def _likely_range(pool: Ints, marked: Ints, draws: Ints, given: Floats) -> tuple[Ints, Ints]:
    """The fewest and the most marked items that a draw can hold with more than negligible chance."""
    # Hoeffding's bound holds for the smallest of these four. It also keeps the first chance from underflowing.
    smallest = np.minimum(np.minimum(marked, pool - marked), np.minimum(draws, pool - draws))
    reach = np.sqrt(smallest * np.log(given / NEGLIGIBLE) / 2)
    # Small means are better served by P(X ≥ t) ≤ mean^t / t!: t hits matter only above the t-th of these.
    hits = np.arange(1, draws.max(initial=0) + 1)
    least_means = np.exp((np.log(NEGLIGIBLE) + LOG_FACTORIAL.between(0, hits)) / hits)

    def most_of(kind: Ints) -> Ints:
        mean = draws * kind / np.maximum(pool, 1)
        likely = np.minimum(np.searchsorted(least_means, mean), np.ceil(mean + reach).astype(np.int64))
        most: Ints = np.minimum(likely, np.minimum(kind, draws))
        return most

    return draws - most_of(pool - marked), most_of(marked)
