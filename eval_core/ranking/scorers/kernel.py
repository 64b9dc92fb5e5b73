"""The compiled loops: count a tile's scores against each user's levels, and keep their leaders.

They share one file because Numba renews its cache only when a function's own file changes.
"""

from collections.abc import Callable
from typing import TypeVar, cast

import numba
import numpy as np

from eval_core.arrays import Floats, Ints, Numbers
from eval_core.ranking.scorers.state import Hidden, Leaders, Levels, Tile

_Function = TypeVar("_Function", bound=Callable[..., object])

# A vectorised pass per level beats a binary search per score up to about this many levels.
_FEW_LEVELS = 96
# With more scores than this in doubt, settling each once beats settling it once per level.
_FEW_DOUBTS = 32
_STRIDE = 64  # scores that a search skips at a time


def _compiled(function: _Function) -> _Function:
    # Nothing here allocates, and without reference counts threads do not contend for shared arrays.
    return cast(_Function, numba.njit(cache=True, nogil=True, _nrt=False)(function))


@_compiled
def _dot(user: Floats, item: Floats) -> float:
    """The exact score: float64 in one fixed order, so that equal vectors always tie."""
    a = b = c = d = 0.0
    for four in range(len(user) // 4):
        a += user[4 * four] * item[4 * four]
        b += user[4 * four + 1] * item[4 * four + 1]
        c += user[4 * four + 2] * item[4 * four + 2]
        d += user[4 * four + 3] * item[4 * four + 3]
    for factor in range(len(user) // 4 * 4, len(user)):
        a += user[factor] * item[factor]
    return (a + b) + (c + d)


@_compiled
def exact_scores(user_vectors: Floats, users: Ints, item_vectors: Floats, out: Floats) -> None:
    """Score each of `users` for the item vector in the same row."""
    for row in range(len(out)):
        out[row] = _dot(user_vectors[users[row]], item_vectors[row])


@_compiled
def _exact(tile: Tile, row: int, column: int) -> float:
    if tile.slack[row] == 0:
        return float(tile.scores[row, column])
    return _dot(tile.user_vectors[tile.users[row]], tile.item_vectors[column])


@_compiled
def _count(scores: Numbers, low: float, high: float) -> tuple[int, int]:
    """How many scores exceed `high`, and how many reach `low`. Narrow types fill the vector registers."""
    narrow_low, narrow_high = scores.dtype.type(low), scores.dtype.type(high)
    over = reach = np.int32(0)
    for column in range(len(scores)):
        over = np.int32(over + (scores[column] > narrow_high))
        reach = np.int32(reach + (scores[column] >= narrow_low))
    return int(over), int(reach)


@_compiled
def _next_within(scores: Numbers, start: int, low: float, high: float) -> int:
    """The first column from `start` on that `_count` finds between the bounds, or else the length."""
    narrow_low, narrow_high = scores.dtype.type(low), scores.dtype.type(high)
    while start < len(scores):
        while start % _STRIDE == 0 and start + _STRIDE <= len(scores):
            stride, found = scores[start:], False
            for column in range(_STRIDE):
                found |= (stride[column] >= narrow_low) & (stride[column] <= narrow_high)
            if found:
                break
            start += _STRIDE
        if start == len(scores) or narrow_low <= scores[start] <= narrow_high:
            break
        start += 1
    return start


@_compiled
def _level_reached(levels: Levels, first: int, end: int, score: float) -> int:
    """The best of these levels that the score is on or above, or else `end`."""
    while first < end:
        middle = (first + end) // 2
        if score >= levels.low[middle]:
            end = middle
        else:
            first = middle + 1
    return first


@_compiled
def _count_by_search(tile: Tile, row: int, levels: Levels, first: int, end: int) -> int:
    """Look each score up among the levels. Returns how many reached one."""
    slack, reached = tile.slack[row], 0
    for column in range(tile.scores.shape[1]):
        score = float(tile.scores[row, column])
        if not score + slack >= levels.low[end - 1]:
            continue
        level = _level_reached(levels, first, end, score + slack)
        if score - slack <= levels.high[level]:
            score = _exact(tile, row, column)
            level = _level_reached(levels, level, end, score)
        if level < end:
            reached += 1
            (levels.between if score > levels.high[level] else levels.tied)[level] += 1
    return reached


@_compiled
def _count_rivals(tile: Tile, row: int, levels: Levels, first: int, end: int) -> int:
    """Add a row's scores to the counts of the levels. Returns how many reached one."""
    scores, slack, reached = tile.scores[row], tile.slack[row], 0
    for level in range(first, end):
        low, high = levels.low[level], levels.high[level]
        over, reach = _count(scores, low - slack, high + slack)
        doubts = reach - over if slack else 0
        levels.between[level] -= reached
        if doubts > _FEW_DOUBTS or end - first > _FEW_LEVELS:
            return _count_by_search(tile, row, levels, level, end)
        column = -1
        for _ in range(doubts):
            column = _next_within(scores, column + 1, low - slack, high + slack)
            score = _exact(tile, row, column)
            over += score > high
            reach -= score < low
        levels.between[level] += over
        levels.tied[level] += reach - over
        reached = reach
    return reached


@_compiled
def _drop_deep_levels(levels: Levels, user: int, depth: int) -> None:
    while levels.end[user] > levels.first[user]:
        last = levels.end[user] - 1
        if levels.counted[user] - levels.tied[last] < depth:
            break
        levels.counted[user] -= levels.tied[last] + levels.between[last]
        levels.end[user] = last


@_compiled
def _offer(leaders: Leaders, user: int, score: float, column: int) -> None:
    """Give an item its slot among the user's leaders, if it earns one."""
    scores, columns, rank = leaders.score[user], leaders.column[user], leaders.text_rank
    slot = len(scores)
    cutoff = scores[slot - 1]
    if score < cutoff:
        return
    while slot and (
        score > scores[slot - 1] or (score == scores[slot - 1] and rank[column] < rank[columns[slot - 1]])
    ):
        if slot < len(scores):
            scores[slot], columns[slot] = scores[slot - 1], columns[slot - 1]
        slot -= 1
    if slot < len(scores):
        scores[slot], columns[slot] = score, column
    # One item at the old cutoff is now left out, which matters only while the cutoff stands.
    leaders.left_out[user] = leaders.left_out[user] + 1 if scores[-1] == cutoff else 0


@_compiled
def offer_all(leaders: Leaders, users: Ints, scores: Floats, columns: Ints) -> None:
    """Enter items that the tiles will hide."""
    for row in range(len(users)):
        _offer(leaders, users[row], scores[row], columns[row])


@_compiled
def _offer_rivals(tile: Tile, row: int, levels: Levels, leaders: Leaders) -> None:
    scores, user, column = tile.scores[row], tile.users[row], -1
    while True:
        column = _next_within(scores, column + 1, leaders.score[user, -1] - tile.slack[row], np.inf)
        if column == len(scores):
            return
        score = _exact(tile, row, column)
        # An item on a level takes the level's score, so that leaders tie as placements do.
        level = _level_reached(levels, levels.first[user], levels.end[user], score)
        if level < levels.end[user] and score <= levels.high[level]:
            score = levels.low[level]
        _offer(leaders, user, score, tile.first_column + column)


@_compiled
def tally(tile: Tile, hidden: Hidden, levels: Levels, leaders: Leaders, depth: int, floor: Floats) -> None:
    """Take in a tile, and set each user's `floor`: the lowest score that could still change anything."""
    end_column = tile.first_column + tile.scores.shape[1]
    for row in range(len(tile.users)):
        user = tile.users[row]
        while hidden.next[user] < hidden.end[user] and hidden.column[hidden.next[user]] < end_column:
            # NaN fails every comparison.
            tile.scores[row, hidden.column[hidden.next[user]] - tile.first_column] = np.nan
            hidden.next[user] += 1
        levels.counted[user] += _count_rivals(tile, row, levels, levels.first[user], levels.end[user])
        _drop_deep_levels(levels, user, depth)
        floor[user] = levels.low[levels.end[user] - 1] if levels.end[user] > levels.first[user] else np.inf
        if leaders.score.shape[1]:
            _offer_rivals(tile, row, levels, leaders)
            floor[user] = min(floor[user], leaders.score[user, -1])
