"""Sums among uniformly sampled negatives: the exact expectation over draws, with no seed and no noise.

Relevant items are never sampled away. So a draw changes a tie in just two ways: x of the negatives above it are
drawn, and y of those in it. Both follow hypergeometric distributions.
"""

import math
from typing import NamedTuple

import numpy as np

from eval_core.common.arrays import Floats, Indices, Ints, Numbers, distinct, ranges
from eval_core.common.loops import expect_steps, loop
from eval_core.metrics.credit import NEGLIGIBLE, Shapes
from eval_core.metrics.running_sums import LOG_FACTORIAL
from eval_core.metrics.terms import Gains, Terms
from eval_core.metrics.ties import Ties

# A table of credits has about so many shapes. Where all values of x would need more, they take turns.
_SHAPES_AT_ONCE = 1 << 18
_WORST, _BEST = 1, 2  # The expected sums come first.


class _Table(NamedTuple):
    """Each term's credit in the outcomes of some values of x."""

    credits: Floats  # flattened: by row, x − first_x, and term
    width: int  # how many values of x
    terms: int
    first_x: int
    row_of_tie: Ints  # its row for y = 0, which those for y = 1, 2… follow; or its one row, if x settles y
    untied_row: (
        Ints  # per request: the row for its first relevant item alone, which those for later ones follow
    )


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
    log_factorials = LOG_FACTORIAL.reaching(int(negatives.max())).view(float).reshape(-1, 2)
    end_x = min(depth, int(draws.max()) + 1)
    expect_steps(len(ties.request) * end_x * len(terms.credits))
    step = max(1, _SHAPES_AT_ONCE // len(rows))
    for first_x in range(0, end_x, step):
        x = np.arange(first_x, min(first_x + step, end_x))
        table = _Table(
            terms.table(rows.shapes(x)).ravel(), len(x), len(terms.credits), first_x, rows.of_tie, rows.untied
        )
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
        self.of_tie = (np.cumsum(rows_of_family) - rows_of_family).take(family)
        tie_rows = np.repeat(examples, rows_of_family)
        tied = ties.shapes(tie_rows, relevant)

        # An item alone has a row for each place among the relevant, and for each number of those if that matters.
        counts, count_of = np.unique(
            np.full(len(draws), places) if relevant is None else relevant, return_inverse=True
        )
        rows_of_count = np.minimum(counts, places)
        self.untied = (len(tie_rows) + np.cumsum(rows_of_count) - rows_of_count).take(count_of)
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

    def shapes(self, x: Ints) -> Shapes:
        """Return the shape of each row with each x, row after row."""
        y = self._y[:, None] + np.maximum(self._shared_draws[:, None] - x, 0)
        return Shapes(
            above=(self._relevant_above[:, None] + x).ravel(),
            tied=(self._relevant_tied[:, None] + y).ravel(),
            relevant_above=np.repeat(self._relevant_above, len(x)),
            relevant_tied=np.repeat(self._relevant_tied, len(x)),
            relevant=None if self._relevant is None else np.repeat(self._relevant, len(x)),
        )


class _Outcomes(NamedTuple):
    """Room for what a draw may do to one tie."""

    cell: Numbers  # where its credits start in the flattened table
    chance: Floats
    pair: Indices  # the member that earns them, unless all earn alike
    chance_of_x: Floats
    chance_of_y: Floats


@loop
def _add_expectations(
    ties: Ties,
    gains: Gains,
    table: _Table,
    negatives: Ints,
    draws_of: Ints,
    depth: int,
    log_factorials: Floats,
    sums: Floats,
) -> None:
    """Add what each tie earns in the table's outcomes, each times its chance."""
    terms = table.terms
    most = len(table.credits) // terms
    outcomes = _Outcomes(
        np.empty(most, np.uint64),
        np.empty(most),
        np.empty(most, np.uint32),
        np.empty(len(log_factorials)),
        np.empty(len(log_factorials) + 1),
    )
    for tie in range(len(ties.request)):
        request = ties.request[tie]
        pool = negatives[request]
        draws = draws_of[request]
        higher = int(ties.others_above[tie])
        level = int(ties.others_tied[tie])
        members = ties.pairs[ties.first[tie] : ties.first[tie] + ties.relevant_tied[tie]]
        room = depth - ties.relevant_above[tie]  # the positions that are left to it and to drawn negatives
        end_x = min(table.first_x + table.width, room)
        low, end = fill_chances(
            outcomes.chance_of_x, table.first_x, end_x, pool, higher, draws, log_factorials
        )

        count = _list_tied(
            outcomes, table, table.row_of_tie[tie], low, end, pool - higher, level, draws, log_factorials
        )
        is_alone = len(members) == 1 and level == 0  # There is then but one order.
        for term in range(terms):
            credit = gain = 0.0
            for outcome in range(count):
                credit += outcomes.chance[outcome] * table.credits[outcomes.cell[outcome] + np.uint64(term)]
            for pair in members:
                gain += gains.by_pair[gains.of_term[term], pair]
            for side in range(3 if is_alone else 1):
                sums[side, term, request] += gain * credit
        if is_alone:
            continue

        # At best the members come first in their tie, the highest gain first. At worst it is all the other way.
        for side in (_BEST, _WORST):
            if side == _WORST and level:
                low, end = fill_chances(
                    outcomes.chance_of_x, table.first_x, end_x, pool, higher + level, draws, log_factorials
                )
            first_row = table.untied_row[request] + ties.relevant_above[tie]
            count = _list_untied(outcomes, table, first_row, low, end, room, members, side == _WORST)
            for term in range(terms if count else 0):
                earned = 0.0
                for outcome in range(count):
                    credit = table.credits[outcomes.cell[outcome] + np.uint64(term)]
                    earned += (
                        outcomes.chance[outcome]
                        * credit
                        * gains.by_pair[gains.of_term[term], outcomes.pair[outcome]]
                    )
                sums[side, term, request] += earned


def _list_tied(
    outcomes: _Outcomes,
    table: _Table,
    first_row: int,
    low: int,
    end: int,
    pool: int,
    level: int,
    draws: int,
    log_factorials: Floats,
) -> int:
    """List each x from `low` up to `end` with each y, and return how many. `pool` lacks the negatives above."""
    is_settled = (
        level == 0 or level == pool
    )  # Outside a tie, and in the one that ends a ranking, x settles y.
    low_y = 0
    end_y = 1
    outcomes.chance_of_y[0] = 1.0
    if low < end and not is_settled:
        low_y, end_y = fill_chances(
            outcomes.chance_of_y, 0, draws + 1, pool, level, draws - low, log_factorials
        )
    count = 0
    for x in range(low, end):
        for y in range(low_y, end_y):
            chance = outcomes.chance_of_x[np.uint64(x)] * outcomes.chance_of_y[np.uint64(y)]
            _note(outcomes, count, table, first_row + y, x, chance)
            count += chance > NEGLIGIBLE
        if not is_settled and x < draws:
            low_y, end_y = _with_one_draw_less(outcomes.chance_of_y, low_y, end_y, draws - x)
    return count


def _list_untied(
    outcomes: _Outcomes,
    table: _Table,
    first_row: int,
    low: int,
    end: int,
    room: int,
    members: Indices,
    last_first: bool,
) -> int:
    """List each member in its turn with each x that leaves it before the cutoff, and return how many."""
    count = 0
    for turn in range(min(len(members), room - low) if low < end else 0):
        for x in range(low, min(end, room - turn)):
            _note(outcomes, count, table, first_row + turn, x, outcomes.chance_of_x[np.uint64(x)])
            outcomes.pair[np.uint64(count)] = members[len(members) - 1 - turn if last_first else turn]
            count += 1
    return count


def _note(outcomes: _Outcomes, number: int, table: _Table, row: int, x: int, chance: float) -> None:
    outcomes.cell[np.uint64(number)] = (row * table.width + x - table.first_x) * table.terms
    outcomes.chance[np.uint64(number)] = chance


def fill_chances(
    chances: Floats,
    low: int,
    end: int,
    pool: int,
    marked: int,
    draws: int,
    log_factorials: Floats,
) -> tuple[int, int]:
    """Fill in the chances that a draw holds from `low` up to `end` marked items.

    It starts from the likeliest number, and returns the range in which the chances are not negligible.

    >>> chances = np.zeros(3)
    >>> fill_chances(chances, 0, 3, 4, 2, 2, LOG_FACTORIAL.reaching(4).view(float).reshape(-1, 2))
    (0, 3)
    >>> (6 * chances).round(9).tolist()
    [1.0, 4.0, 1.0]
    """
    rest = pool - marked
    low = max(low, draws - rest)
    end = min(end, min(draws, marked) + 1)
    if low >= end:
        return 0, 0
    start = min(max(int((draws + 1.0) * (marked + 1.0) / (pool + 2.0)), low), end - 1)
    log_chance = 0.0
    for part in range(2):  # The first parts add up exactly, and the second are tiny.
        log_chance += (
            _log_choose(log_factorials, part, marked, start)
            + _log_choose(log_factorials, part, rest, draws - start)
            - _log_choose(log_factorials, part, pool, draws)
        )
    chances[start] = math.exp(log_chance)
    if chances[start] < NEGLIGIBLE:
        return 0, 0

    most = start
    chance = chances[start]
    while most + 1 < end and chance > NEGLIGIBLE:
        chance *= (marked - most) * (draws - most) / ((most + 1.0) * (rest - draws + most + 1))
        most += 1
        chances[most] = chance
    fewest = start
    chance = chances[start]
    while fewest > low and chance > NEGLIGIBLE:
        fewest -= 1
        chance *= (fewest + 1.0) * (rest - draws + fewest + 1) / ((marked - fewest) * (draws - fewest))
        chances[fewest] = chance
    return fewest, most + 1


def _log_choose(log_factorials: Floats, part: int, pool: int, taken: int) -> float:
    return float(
        log_factorials[pool, part] - log_factorials[pool - taken, part] - log_factorials[taken, part]
    )


def _with_one_draw_less(chances: Floats, low: int, end: int, draws: int) -> tuple[int, int]:
    """Turn the chances of a draw into those of one that puts a random item back."""
    if low:
        low -= 1
        chances[low] = 0.0
    chances[end] = 0.0
    share = 1.0 / draws
    for marked in range(low, end):
        chances[marked] = (chances[marked] * (draws - marked) + chances[marked + 1] * (marked + 1)) * share
    return low, min(end, draws)
