"""Sums among uniformly sampled negatives: the exact expectation over draws, with no seed and no noise.

Relevant items are never sampled away. So a draw changes a tie in just two ways: x of the negatives above it are
drawn, and y of those in it. Both follow hypergeometric distributions.
"""

import math
from typing import NamedTuple

import numpy as np

from eval_core.common.arrays import Bools, Floats, Ints, distinct, ranges
from eval_core.common.loops import expect_steps, loop
from eval_core.metrics.credit import NEGLIGIBLE, Shapes
from eval_core.metrics.running_sums import LOG_FACTORIAL, Parts, joined, log_choose_parts
from eval_core.metrics.terms import Gains, Terms, gain_of
from eval_core.metrics.ties import Ties

# A table of credits has about so many shapes. Where all values of x would need more, they take turns.
_SHAPES_AT_ONCE = 1 << 18
_WORST, _BEST = 1, 2  # The expected sums come first.


class _Table(NamedTuple):
    """Each term's credit in the outcomes of some values of x."""

    credits: Floats  # by row, x − first_x, and term
    first_x: int
    earns: Bools  # by the relevant items above and the term. Only a first hit earns `mrr`, for one.
    row_of_tie: Ints  # its row for y = 0, which those for y = 1, 2… follow; or its one row, if x settles y
    untied_row: Ints  # per request: that of its first relevant item alone. Those of later ones follow.


class Draw(NamedTuple):
    """So many of a pool's negatives are drawn, and some of those are marked."""

    pool: int
    marked: int
    draws: int


def sampled_sums(ties: Ties, terms: Terms, relevant: Ints, negatives: Ints, size: int, depth: int) -> Floats:
    """Return sums by side (expected, worst, best), term and request, if `size` of its negatives are drawn.

    `relevant` and `negatives` are each request's numbers of those. No position past `depth` earns anything.
    """
    sums = np.zeros((3, len(terms.credits), len(relevant)))
    if not len(ties.request):
        return sums
    draws = np.minimum(negatives, size)
    rows = _Rows(
        ties, relevant if terms.need_relevant else None, negatives, draws, min(depth, relevant.max())
    )
    log_factorials = LOG_FACTORIAL.reaching(int(negatives.max()))
    end_x = min(depth, int(draws.max()) + 1)
    expect_steps(len(ties.request) * end_x * len(terms.credits))
    step = max(1, _SHAPES_AT_ONCE // len(rows))
    for first_x in range(0, end_x, step):
        x = np.arange(first_x, min(first_x + step, end_x))
        table = rows.table(terms, x)
        _add_expectations(ties, terms.gains, table, negatives, draws, depth, log_factorials, sums=sums)
    return sums


class _Rows:
    """The rows of a table of credits: each shape that a draw can give these ties, but for its x."""

    def __init__(self, ties: Ties, relevant: Ints | None, negatives: Ints, draws: Ints, places: int) -> None:
        # In the tie that ends a ranking, y is whatever x leaves of the draws.
        is_last = ties.others_above + ties.others_tied == negatives.take(ties.request)
        shared_draws = draws.take(ties.request) * is_last
        of_tie = [] if relevant is None else [relevant.take(ties.request)]
        has_any_y = (ties.others_tied > 0) & ~is_last
        examples, family = distinct(ties.relevant_above, ties.relevant_tied, shared_draws, has_any_y, *of_tie)
        most_y = min(draws.max(), (ties.others_tied * has_any_y).max())
        rows_of_family = most_y * has_any_y[examples] + 1
        self._of_tie = (np.cumsum(rows_of_family) - rows_of_family).take(family)
        tie_rows = np.repeat(examples, rows_of_family)
        tied = ties.shapes(tie_rows, relevant)

        # An item alone has a row for each place among the relevant, and for each number of those if that matters.
        counts, count_of = np.unique(
            np.full(len(draws), places) if relevant is None else relevant, return_inverse=True
        )
        rows_of_count = np.minimum(counts, places)
        self._untied = (len(tie_rows) + np.cumsum(rows_of_count) - rows_of_count).take(count_of)
        place = ranges(0, rows_of_count)

        self._relevant_above = np.append(tied.relevant_above, place)
        self._relevant_tied = np.pad(tied.relevant_tied, (0, len(place)), constant_values=1)
        self._y = np.pad(ranges(0, rows_of_family), (0, len(place)))
        self._shared_draws = np.pad(shared_draws[tie_rows], (0, len(place)))
        self._relevant = None
        if tied.relevant is not None:
            self._relevant = np.append(tied.relevant, np.repeat(counts, rows_of_count))

    def __len__(self) -> int:
        return len(self._y)

    def table(self, terms: Terms, x: Ints) -> _Table:
        credits = terms.table(self._shapes(x)).reshape(len(self), len(x), -1)
        earns = np.zeros((self._relevant_above.max() + 1, len(terms.credits)), dtype=bool)
        np.logical_or.at(earns, self._relevant_above, credits.any(axis=1))
        return _Table(credits, int(x[0]), earns, self._of_tie, self._untied)

    def _shapes(self, x: Ints) -> Shapes:
        """Return the shape of each row with each x, row after row."""
        y = self._y[:, None] + np.maximum(self._shared_draws[:, None] - x, 0)
        return Shapes(
            above=(self._relevant_above[:, None] + x).ravel(),
            tied=(self._relevant_tied[:, None] + y).ravel(),
            relevant_above=np.repeat(self._relevant_above, len(x)),
            relevant_tied=np.repeat(self._relevant_tied, len(x)),
            relevant=None if self._relevant is None else np.repeat(self._relevant, len(x)),
        )


@loop
def _add_expectations(
    ties: Ties,
    gains: Gains,
    table: _Table,
    negatives: Ints,
    draws_of: Ints,
    depth: int,
    log_factorials: Parts,
    sums: Floats,
) -> None:
    """Add what each tie earns in the table's outcomes, each times its chance."""
    _, width, terms = table.credits.shape
    chance_of_x = np.empty(len(log_factorials))
    chance_of_y = np.empty(len(log_factorials) + 1)
    credit = np.empty(terms)
    for tie in range(len(ties.request)):
        request = ties.request[tie]
        pool = negatives[request]
        draws = draws_of[request]
        higher = int(ties.others_above[tie])
        level = int(ties.others_tied[tie])
        before = ties.relevant_above[tie]
        members = int(ties.relevant_tied[tie])
        room = depth - before  # the positions that are left to it and to drawn negatives
        end_x = min(table.first_x + width, room)
        low, end = fill_chances(chance_of_x, table.first_x, end_x, Draw(pool, higher, draws), log_factorials)

        row = table.row_of_tie[tie]
        # Outside a tie, and in the one that ends a ranking, x settles y.
        is_settled = level == 0 or level == pool - higher
        for term in range(terms):
            is_due = is_settled and table.earns[before, term]
            credit[term] = _mean_over_x(table, row, term, chance_of_x, low, end) if is_due else 0.0
        if not is_settled and low < end:
            draw = Draw(pool - higher, level, draws - low)
            low_y, end_y = fill_chances(chance_of_y, 0, draws + 1, draw, log_factorials)
            for x in range(low, end):
                for term in range(terms):
                    if table.earns[before, term]:
                        given_x = _mean_over_y(table, row, x, term, chance_of_y, low_y, end_y)
                        credit[term] += chance_of_x[np.uint64(x)] * given_x
                if x < draws:
                    low_y, end_y = _with_one_draw_less(chance_of_y, low_y, end_y, draws - x)

        is_alone = members == 1 and level == 0  # There is then but one order.
        for term in range(terms):
            gain = gain_of(ties, tie, gains, gains.of_term[term])
            for side in range(3 if is_alone else 1):
                sums[side, term, request] += gain * credit[term]
        if is_alone:
            continue

        # At best the members come first in their tie, the highest gain first. At worst it is all the other way.
        for side in (_BEST, _WORST):
            if side == _WORST and level:
                draw = Draw(pool, higher + level, draws)
                low, end = fill_chances(chance_of_x, table.first_x, end_x, draw, log_factorials)
            for turn in range(min(members, room - low) if low < end else 0):
                pair = ties.pairs[ties.first[tie] + (members - 1 - turn if side == _WORST else turn)]
                row = table.untied_row[request] + before + turn
                for term in range(terms):
                    if table.earns[before + turn, term]:
                        earned = _mean_over_x(table, row, term, chance_of_x, low, min(end, room - turn))
                        sums[side, term, request] += gains.by_pair[gains.of_term[term], pair] * earned


def _mean_over_x(table: _Table, row: int, term: int, chances: Floats, low: int, end: int) -> float:
    total = 0.0
    for x in range(low, end):
        total += chances[np.uint64(x)] * _credit(table, row, x, term)
    return total


def _mean_over_y(table: _Table, row: int, x: int, term: int, chances: Floats, low: int, end: int) -> float:
    total = 0.0
    for y in range(low, end):
        total += chances[np.uint64(y)] * _credit(table, row + y, x, term)
    return total


def _credit(table: _Table, row: int, x: int, term: int) -> float:
    return float(table.credits[np.uint64(row), np.uint64(x - table.first_x), np.uint64(term)])


def fill_chances(chances: Floats, low: int, end: int, draw: Draw, log_factorials: Parts) -> tuple[int, int]:
    """Fill in the chances that a draw holds from `low` up to `end` marked items.

    It starts from the likeliest number, and returns the range in which the chances are not negligible.

    >>> chances = np.zeros(3)
    >>> fill_chances(chances, 0, 3, Draw(4, 2, 2), LOG_FACTORIAL.reaching(4))
    (0, 3)
    >>> (6 * chances).round(9).tolist()
    [1.0, 4.0, 1.0]
    """
    pool, marked, draws = draw
    rest = pool - marked
    low = max(low, draws - rest)
    end = min(end, min(draws, marked) + 1)
    if low >= end:
        return 0, 0
    start = min(max(int((draws + 1.0) * (marked + 1.0) / (pool + 2.0)), low), end - 1)
    log_chance = (
        log_choose_parts(log_factorials, marked, start)
        + log_choose_parts(log_factorials, rest, draws - start)
        - log_choose_parts(log_factorials, pool, draws)
    )
    chances[start] = math.exp(joined(log_chance))
    if chances[start] < NEGLIGIBLE:
        return 0, 0

    most = start
    chance = chances[start]
    while most + 1 < end and chance > NEGLIGIBLE:
        chance *= (marked - most) * (draws - most) / ((most + 1.0) * (rest - draws + most + 1))
        most += 1
        chances[np.uint64(most)] = chance
    fewest = start
    chance = chances[start]
    while fewest > low and chance > NEGLIGIBLE:
        fewest -= 1
        chance *= (fewest + 1.0) * (rest - draws + fewest + 1) / ((marked - fewest) * (draws - fewest))
        chances[np.uint64(fewest)] = chance
    return fewest, most + 1


def _with_one_draw_less(chances: Floats, low: int, end: int, draws: int) -> tuple[int, int]:
    """Turn the chances of a draw into those of one that puts a random item back."""
    if low:
        low -= 1
        chances[low] = 0.0
    chances[end] = 0.0
    share = 1.0 / draws
    chance = chances[low]
    for marked in range(low, end):
        of_one_more = chances[np.uint64(marked + 1)]
        chances[np.uint64(marked)] = (chance * (draws - marked) + of_one_more * (marked + 1)) * share
        chance = of_one_more
    return low, min(end, draws)
