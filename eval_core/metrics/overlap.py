"""How much two models' top-k lists have in common."""

from typing import NamedTuple

import numpy as np

from eval_core.common.arrays import Floats, Ints
from eval_core.common.ids import UNKNOWN
from eval_core.common.loops import loop

_PERSISTENCE = 0.9


class PlacedLists(NamedTuple):
    """A list for each of some requests. Request r has the rows from starts[r] up to starts[r + 1]."""

    starts: Ints
    item: Ints  # UNKNOWN matches nothing
    position: Ints  # from 1


def overlap(one: PlacedLists, other: PlacedLists) -> tuple[Floats, Floats]:
    """Return `shared` and `rbo` for each request that has a list in both.

    `shared` is the share of the longer list that the other holds too. `rbo` is extrapolated rank-biased overlap
    (Webber, Moffat and Zobel, 2010), in which agreement at the top counts most.

    >>> one = PlacedLists(np.array([0, 5]), np.array([0, 1, 2, 3, 4]), np.arange(1, 6))
    >>> np.round(overlap(one, one._replace(item=np.array([1, 0, 5, 2, 6]))), 6).tolist()
    [[0.6], [0.592335]]
    """
    p = _PERSISTENCE
    depths = np.arange(1, max(one.position.max(initial=0), other.position.max(initial=0)) + 1)
    running = np.append(0, np.cumsum(p**depths / depths))
    codes = int(max(one.item.max(initial=0), other.item.max(initial=0))) + 1
    k, common, skipped = _find_common(one, other, running, codes)
    # A common item counts at every depth from the one at which both lists hold it.
    return common / k, common * p**k / k + (1 - p) / p * (common * running[k] - skipped)


@loop
def _find_common(
    one: PlacedLists, other: PlacedLists, running: Floats, codes: int
) -> tuple[Ints, Ints, Floats]:
    """Return each pair's last position, its common items, and their sum of `running` just before both hold them."""
    requests = len(one.starts) - 1
    last_positions = np.zeros(requests, np.int64)
    common = np.zeros(requests, np.int64)
    skipped = np.zeros(requests)
    position_in_one = np.zeros(codes + 1, np.int32)  # by item. UNKNOWN, as an index, is the last
    pair = 0
    for request in range(requests):
        rows = range(one.starts[request], one.starts[request + 1])
        other_rows = range(other.starts[request], other.starts[request + 1])
        if not len(rows) or not len(other_rows):
            continue
        for row in rows:
            position_in_one[one.item[row]] = one.position[row]
            last_positions[pair] = max(last_positions[pair], one.position[row])
        position_in_one[UNKNOWN] = 0
        for row in other_rows:
            last_positions[pair] = max(last_positions[pair], other.position[row])
            if position_in_one[other.item[row]]:
                common[pair] += 1
                skipped[pair] += running[max(position_in_one[other.item[row]], other.position[row]) - 1]
        for row in rows:
            position_in_one[one.item[row]] = 0
        pair += 1
    return last_positions[:pair], common[:pair], skipped[:pair]
