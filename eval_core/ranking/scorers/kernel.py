"""The compiled loops: count a tile's scores against each user's levels, and keep their leaders.

They share one file because Numba renews its cache only when a function's own file changes.
"""

import numpy as np

from eval_core.common.arrays import Floats, Ints, Numbers
from eval_core.common.compiling import Function, compiled
from eval_core.ranking.scorers.simd import LANES, PANEL, ROWS, count_bits, exceeding, multiply, reaching
from eval_core.ranking.scorers.state import Hidden, Leaders, Levels, Standings, Tile

# A vectorised pass per level beats a binary search per score up to about this many levels.
_FEW_LEVELS = 96
# With more scores than this in doubt, settling each once beats settling it once per level.
_FEW_DOUBTS = 32


# Nothing here allocates, and without reference counts threads do not contend for shared arrays.
def _compiled(function: Function) -> Function:
    return compiled(function, forceinline=True, _nrt=False)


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
def _lowest_bit(mask: int) -> int:
    return int(count_bits(~mask & (mask - 1)))


@_compiled
def _count(scores: Numbers, low: float, high: float) -> tuple[int, int]:
    """How many scores exceed `high`, and how many reach `low`. This loop is the cost of exact places."""
    # Read as unsigned, a negative gap has its top bit set and is larger than any other. So one pass
    # counts the scores below `low` and finds the nearest of the rest, which is seldom within `high`.
    shift = scores.dtype.type(0) - scores.dtype.type(low)
    below, nearest = np.uint32(0), np.uint32(0xFFFFFFFF)
    for column in range(len(scores)):
        gap = np.float32(scores[column] + shift).view(np.uint32)
        below, nearest = np.uint32(below + (gap >> 31)), min(nearest, gap)
    over = reach = len(scores) - int(below)
    if nearest <= np.float32(scores.dtype.type(high) + shift).view(np.uint32):
        over = 0
        for start in range(0, len(scores), LANES):
            over += count_bits(exceeding(scores, start, high))
    return over, reach


@_compiled
def _settle(tile: Tile, row: int, low: float, high: float) -> tuple[int, int]:
    """Of the scores that are within their slack of a level, how many are really above it and below it."""
    scores, slack, over, under = tile.scores[row], tile.slack[row], 0, 0
    for start in range(0, len(scores), LANES):
        doubts = reaching(scores, start, low - slack) & ~exceeding(scores, start, high + slack)
        while doubts:
            score = _exact(tile, row, start + _lowest_bit(doubts))
            over, under = over + (score > high), under + (score < low)
            doubts &= doubts - 1
    return over, under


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
        if score + slack < levels.low[end - 1]:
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
        sharp = slack == 0 and scores.dtype.type(low) == low
        doubts = 0 if sharp else reach - over
        levels.between[level] -= reached
        if doubts > _FEW_DOUBTS or end - first > _FEW_LEVELS:
            return _count_by_search(tile, row, levels, level, end)
        if doubts:
            above, below = _settle(tile, row, low, high)
            over, reach = over + above, reach - below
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
    scores, user = tile.scores[row], tile.users[row]
    for start in range(0, len(scores), LANES):
        hopefuls = reaching(scores, start, leaders.score[user, -1] - tile.slack[row])
        while hopefuls:
            column = start + _lowest_bit(hopefuls)
            hopefuls &= hopefuls - 1
            if scores[column] == -np.inf or scores[column] + tile.slack[row] < leaders.score[user, -1]:
                continue
            score = _exact(tile, row, column)
            # An item on a level takes the level's score, so that leaders tie as placements do.
            level = _level_reached(levels, levels.first[user], levels.end[user], score)
            if level < levels.end[user] and score <= levels.high[level]:
                score = levels.low[level]
            _offer(leaders, user, score, tile.start + column)


@_compiled
def _hide(tile: Tile, row: int, hidden: Hidden) -> None:
    """Put the user's hidden columns, and the spare end of the row, below every real score."""
    scores, user = tile.scores[row], tile.users[row]
    while hidden.next[user] < hidden.end[user] and hidden.column[hidden.next[user]] < tile.stop:
        scores[hidden.column[hidden.next[user]] - tile.start] = -np.inf
        hidden.next[user] += 1
    for column in range(tile.stop - tile.start, len(scores)):
        scores[column] = -np.inf


@_compiled
def tally(tile: Tile, standings: Standings) -> None:
    """Take in a tile's scores."""
    hidden, levels, leaders, depth, floor = standings
    for row in range(len(tile.users)):
        user = tile.users[row]
        _hide(tile, row, hidden)
        levels.counted[user] += _count_rivals(tile, row, levels, levels.first[user], levels.end[user])
        _drop_deep_levels(levels, user, depth)
        floor[user] = levels.low[levels.end[user] - 1] if levels.end[user] > levels.first[user] else np.inf
        if leaders.score.shape[1]:
            _offer_rivals(tile, row, levels, leaders)
            floor[user] = min(floor[user], leaders.score[user, -1])


@_compiled
def multiply_and_tally(tile: Tile, user_vectors: Numbers, panels: Numbers, standings: Standings) -> None:
    """Compute and take in the scores ROWS users at a time, which is all that the tile has room for."""
    users, start, stop, scores, slack, exact_users, exact_items = tile
    for first in range(0, len(users), ROWS):
        rows = slice(first, first + ROWS)
        for panel in range(len(panels)):
            multiply(user_vectors, users[rows], panels[panel], scores, panel * PANEL)
        tally(Tile(users[rows], start, stop, scores, slack[rows], exact_users, exact_items), standings)
