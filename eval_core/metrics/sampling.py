"""Sums among uniformly sampled negatives: the exact expectation over draws, with no seed and no noise.

Relevant items are never sampled away. So a draw changes a tie in just two ways: x of the negatives above it are
drawn, and y of those in it. Both follow hypergeometric distributions. Mostly x settles y: a tie holds no negative,
or all that are not above it. In any other tie each member counts as an item alone, behind x and some of the y.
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
    row_of_tie: Ints  # where x settles y
    untied_row: Ints  # per request: that of its first relevant item alone. Those of later ones follow.


class _Chances(NamedTuple):
    """Room for one tie's distributions. Each has an entry per number of drawn negatives."""

    of_x: Floats
    of_y: Floats  # of those in the tie and, as the members take turns, of those in it that are above one
    of_y_given_x: Floats
    of_both: Floats  # of x + y


class _OpenTie(NamedTuple):
    """A tie in which x does not settle y."""

    untied_row: int  # its request's
    relevant_above: int
    members: int
    room: int  # the positions that are left to it and to drawn negatives
    draws: int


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
        examples, self._of_tie = distinct(ties.relevant_above, ties.relevant_tied, shared_draws, *of_tie)
        tied = ties.shapes(examples, relevant)

        # An item alone has a row for each place among the relevant, and for each number of those if that matters.
        counts, count_of = np.unique(
            np.full(len(draws), places) if relevant is None else relevant, return_inverse=True
        )
        rows_of_count = np.minimum(counts, places)
        self._untied = (len(examples) + np.cumsum(rows_of_count) - rows_of_count).take(count_of)
        place = ranges(0, rows_of_count)

        self._relevant_above = np.append(tied.relevant_above, place)
        self._relevant_tied = np.pad(tied.relevant_tied, (0, len(place)), constant_values=1)
        self._shared_draws = np.pad(shared_draws[examples], (0, len(place)))
        self._relevant = None
        if tied.relevant is not None:
            self._relevant = np.append(tied.relevant, np.repeat(counts, rows_of_count))

    def __len__(self) -> int:
        return len(self._relevant_above)

    def table(self, terms: Terms, x: Ints) -> _Table:
        credits = terms.table(self._shapes(x)).reshape(len(self), len(x), -1)
        earns = np.zeros((self._relevant_above.max() + 1, len(terms.credits)), dtype=bool)
        np.logical_or.at(earns, self._relevant_above, credits.any(axis=1))
        return _Table(credits, int(x[0]), earns, self._of_tie, self._untied)

    def _shapes(self, x: Ints) -> Shapes:
        """Return the shape of each row with each x, row after row."""
        y = np.maximum(self._shared_draws[:, None] - x, 0)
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
    outcomes = draws_of.max() + 2
    chances = _Chances(np.empty(outcomes), np.empty(outcomes), np.empty(outcomes), np.empty(outcomes))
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
        is_settled = level == 0 or level == pool - higher
        # Where y adds to it, an x below the table's first counts too.
        first_x = table.first_x if is_settled else 0
        low, end = fill_chances(chances.of_x, first_x, end_x, Draw(pool, higher, draws), log_factorials)

        row = table.row_of_tie[tie]
        for term in range(terms):
            is_due = is_settled and table.earns[before, term]
            credit[term] = _mean_over_x(table, row, term, chances.of_x, low, end) if is_due else 0.0
        if not is_settled and low < end:
            draw = Draw(pool - higher, level, draws - low)
            low_y, end_y = fill_chances(chances.of_y, 0, draws + 1, draw, log_factorials)
            _clear(chances.of_y, 0, low_y)
            open_tie = _OpenTie(table.untied_row[request], int(before), members, int(room), int(draws))
            _add_turns(open_tie, table, chances, low, end, end_y, credit)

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
                low, end = fill_chances(chances.of_x, table.first_x, end_x, draw, log_factorials)
            for turn in range(min(members, room - low) if low < end else 0):
                pair = ties.pairs[ties.first[tie] + (members - 1 - turn if side == _WORST else turn)]
                row = table.untied_row[request] + before + turn
                for term in range(terms):
                    if table.earns[before + turn, term]:
                        earned = _mean_over_x(table, row, term, chances.of_x, low, min(end, room - turn))
                        sums[side, term, request] += gains.by_pair[gains.of_term[term], pair] * earned


def _add_turns(
    tie: _OpenTie, table: _Table, chances: _Chances, low: int, end: int, end_y: int, credit: Floats
) -> None:
    """Add a member's credit by term: the mean over its turns among the members, from the last to the first."""
    _, width, terms = table.credits.shape
    for turn in range(tie.members - 1, -1, -1):
        _keep_those_above_last(chances.of_y, end_y, turn + 1)
        end_both = min(end + end_y - 1, table.first_x + width, tie.room - turn)
        if end_both <= max(low, table.first_x):
            continue
        _add_y_to_x(chances, low, end, end_y, end_both, tie.draws)
        place = tie.relevant_above + turn
        for term in range(terms):
            if table.earns[place, term]:
                earned = _mean_over_x(table, tie.untied_row + place, term, chances.of_both, low, end_both)
                credit[term] += earned / tie.members


def _mean_over_x(table: _Table, row: int, term: int, chances: Floats, low: int, end: int) -> float:
    total = 0.0
    for x in range(max(low, table.first_x), end):
        credit = table.credits[np.uint64(row), np.uint64(x - table.first_x), np.uint64(term)]
        total += chances[np.uint64(x)] * credit
    return total


def _keep_those_above_last(chances: Floats, end: int, members: int) -> None:
    """Turn the chances of y negatives among so many members into those of y negatives above the last member.

    Slots are taken off the bottom until one holds a member.
    """
    from_more = 0.0
    for y in range(end - 1, -1, -1):
        chance = chances[np.uint64(y)] + from_more
        per_slot = 1.0 / (members + y)
        chances[np.uint64(y)] = chance * (members * per_slot)
        from_more = chance * (y * per_slot)


def _add_y_to_x(chances: _Chances, low: int, end: int, end_y: int, end_both: int, draws: int) -> None:
    """Fill in the chances of x + y, from `low` up to `end_both`. Those of y are given for the lowest x."""
    of_y = chances.of_y_given_x
    end_y = min(end_y, end_both - low)
    for y in range(end_y):
        of_y[np.uint64(y)] = chances.of_y[np.uint64(y)]
    of_y[end_y] = 0.0
    _clear(chances.of_both, low, end_both)
    for x in range(low, min(end, end_both)):
        chance_of_x = chances.of_x[np.uint64(x)]
        further_draws = draws - x
        per_draw = 1.0 / max(further_draws, 1)
        for y in range(min(end_y, end_both - x)):
            chance = of_y[np.uint64(y)]
            chances.of_both[np.uint64(x + y)] += chance_of_x * chance
            # The next x leaves one draw less, as if a random one were put back.
            of_y[np.uint64(y)] = (chance * (further_draws - y) + of_y[np.uint64(y + 1)] * (y + 1)) * per_draw


def _clear(chances: Floats, low: int, end: int) -> None:
    for outcome in range(low, end):
        chances[np.uint64(outcome)] = 0.0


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
