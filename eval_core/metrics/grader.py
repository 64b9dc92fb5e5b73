"""Placements → each request's value of each ranking metric."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from eval_core.common.arrays import Bools, Floats, Ints, Numbers, order_within, ranges, runs, stable_order
from eval_core.errors import InputError
from eval_core.metrics.credit import Credit, Shapes, credits
from eval_core.metrics.kinds import RankingMetric, Sums
from eval_core.metrics.names import Metric, deepest_cutoff
from eval_core.metrics.sampling import others_around, sampled_credits, with_others
from eval_core.metrics.values import Part, Values
from eval_core.ranking.batch import Catalogue, Pairs
from eval_core.ranking.placements import Placements

# A sum of chances that should be 1 misses it by less than this. Anything further off is left to be seen.
_ROUNDING = 1e-10
# Sums need some headroom below 2^1024, and the interval of a plain sum squares it.
_MAX_GAIN, _MAX_SQUARED_GAIN = 2.0**1000, 2.0**480

_Earning = Callable[[Shapes, Ints], dict[Credit, Floats]]  # shapes and their requests → credits


class Grader:
    """Grades any number of rankings against one batch's relevance.

    With `rows`, only those pairs count as relevant. A request with none has no value. Without `extremes`,
    `worst` and `best` merely repeat the value.
    """

    def __init__(
        self,
        relevant: Pairs,
        grade: Floats,
        metrics: Sequence[Metric],
        *,
        catalogue: Catalogue | None = None,
        rows: Ints | None = None,
        extremes: bool = True,
    ) -> None:
        self._shape, self._pairs = (len(metrics), relevant.requests), len(relevant)
        # Metrics that agree on what is relevant, and on its ideal order, are graded in one pass.
        numbers: dict[object, list[int]] = defaultdict(list)
        ranking = {
            number: metric for number, metric in enumerate(metrics) if isinstance(metric, RankingMetric)
        }
        for number, metric in ranking.items():
            numbers[metric.least_grade, metric.places_unranked, bool(metric.attributes) and metric].append(
                number
            )
        self._groups: list[tuple[list[int], _Group]] = []
        self._zeros: list[Part] = []
        for members in numbers.values():
            kept = rows
            if least := ranking[members[0]].least_grade:
                among = np.arange(len(grade)) if rows is None else rows
                kept, scored = among[grade[among] >= least], np.unique(relevant.request[among])
                self._zeros.append(Part(Values.exact(np.zeros((len(members), len(scored)))), members, scored))
            group = _Group(
                relevant, grade, kept, [ranking[number] for number in members], catalogue, extremes
            )
            self._groups.append((members, group))

    def full(self, above: Ints, tied: Ints) -> Values:
        """Return the values of metrics that look only at what was ranked."""
        return self._each(lambda group: group.ranked_only(above, tied))

    def among(self, placements: Placements, negatives: Ints, sample: int | None = None) -> Values:
        """Return the values among each request's `negatives`, or their expectation among a `sample` of those."""
        return self._each(lambda group: group.among(placements, negatives, sample))

    def contributions(self, placements: Placements, value: Floats) -> Floats:
        """Share out each request's `value` of the first metric among its relevant pairs, by what they earn."""
        shares = np.zeros(self._pairs)
        pairs, earned = self._groups[0][1].contributions(placements, value)
        shares[pairs] = earned
        return shares

    def _each(self, grade: Callable[["_Group"], Values]) -> Values:
        parts = [Part(grade(group), numbers, group.requests) for numbers, group in self._groups]
        return Values.gathered(self._shape, [*self._zeros, *parts])


class _Group:
    """Metrics that share their relevant pairs. It numbers only the requests that have one."""

    def __init__(
        self,
        relevant: Pairs,
        grade: Floats,
        rows: Ints | None,
        metrics: Sequence[RankingMetric],
        catalogue: Catalogue | None,
        extremes: bool,
    ) -> None:
        self._metrics, self._extremes, self._depth = metrics, extremes, deepest_cutoff(metrics)
        self._credits = [metric.credit() for metric in metrics]
        self._wanted = list(dict.fromkeys(self._credits))
        kept = slice(None) if rows is None else rows
        request, grade = relevant.request[kept], grade[kept]
        self._first, self._counts = runs(request)
        self.requests = request[self._first]
        self._request = np.repeat(np.arange(len(self.requests)), self._counts)
        self._dropped = relevant.counts[self.requests] - self._counts
        gains = _gains(metrics, relevant.item[kept], grade, catalogue)

        # Pairs are kept in the ideal order, so that a tie's members are always best first.
        worth = gains[0] if metrics[0].attributes and gains[0] is not None else grade
        is_level = all(gain is None for gain in gains) or worth.min() == worth.max()
        ideal = slice(None) if is_level else order_within(self._request, -worth)
        self._rows: Ints | slice = ideal if rows is None else rows[ideal]
        self._gains = [None if gain is None else gain[ideal] for gain in gains]

    def ranked_only(self, above: Ints, tied: Ints) -> Values:
        return self._values(
            *self._in_reach(above, tied), lambda shapes, _: credits(shapes, self._wanted), self._counts * 0
        )

    def among(self, placements: Placements, negatives: Ints, sample: int | None) -> Values:
        if sample is None and not self._metrics[0].places_unranked:
            return self.ranked_only(placements.above, placements.tied)
        request, others = self._request, negatives[self.requests] + self._dropped
        above, tied, served = self._with_unranked(placements, others)

        def earning(shapes: Shapes, requests: Ints) -> dict[Credit, Floats]:
            if sample is None:
                return credits(with_others(shapes, *others_around(shapes, others[requests])), self._wanted)
            return sampled_credits(shapes, others[requests], sample, self._depth, self._wanted)

        rows = np.arange(len(request))
        if not self._metrics[0].places_unranked and not served.all():
            rows, above, tied = rows[served], above[served], tied[served]
        drawn = others if sample is None else np.minimum(others, sample)
        return self._values(rows, above, tied, earning, drawn, sampled=True)

    def contributions(self, placements: Placements, value: Floats) -> tuple[Ints | slice, Floats]:
        earned = np.ones(len(self._request))  # Where a pair earns by lowering the value, all share alike.
        if not self._metrics[0].places_unranked:
            rows, shapes = self._shapes(*self._in_reach(placements.above, placements.tied))
            earned = np.zeros(len(self._request))
            earned[rows] = credits(shapes, self._credits[:1])[self._credits[0]]
            earned *= 1.0 if self._gains[0] is None else self._gains[0]
        total = np.bincount(self._request, earned, len(self.requests))
        scale = np.divide(value[self.requests], total, out=np.zeros(len(total)), where=total > 0)
        return self._rows, earned * np.nan_to_num(scale)[self._request]

    def _in_reach(self, above: Ints, tied: Ints) -> tuple[Ints, Ints, Ints]:
        """Return the rows that are ranked before the deepest cutoff, and their places."""
        is_near = tied > 0 if self._depth is None else (tied > 0) & (above < self._depth)
        rows = np.flatnonzero(is_near[self._rows])
        pairs = rows if isinstance(self._rows, slice) else self._rows[rows]
        return rows, above[pairs], tied[pairs]

    def _with_unranked(self, placements: Placements, others: Ints) -> tuple[Ints, Ints, Bools]:
        """Place what a ranking leaves out in a tie behind it. Without any ranking, relevant items come last."""
        request, above, tied = self._request, placements.above[self._rows], placements.tied[self._rows]
        unranked, served = tied == 0, placements.served[self.requests]
        length = np.where(served, placements.length[self.requests], others)
        left_out = np.bincount(request[unranked], minlength=len(others)) + others * served
        return (
            np.where(unranked, length[request], above),
            np.where(unranked, left_out[request], tied),
            served[request],
        )

    def _shapes(self, rows: Ints, above: Ints, tied: Ints) -> tuple[Ints, Shapes]:
        """Return these rows from the top of each ranking down, and their shapes."""
        request = self._request[rows]
        order = stable_order(request, above)
        rows, above, tied = rows[order], above[order], tied[order]
        relevant = self._counts[request] if any(credit.needs_relevant for credit in self._wanted) else None
        first_of_request = np.repeat(*runs(request))
        if tied.max(initial=1) == 1:
            return rows, Shapes(above, tied, np.arange(len(rows)) - first_of_request, tied, relevant)
        first, members = runs(request, above)
        relevant_above = np.repeat(first, members) - first_of_request
        return rows, Shapes(above, tied, relevant_above, np.repeat(members, members), relevant)

    def _values(
        self, rows: Ints, above: Ints, tied: Ints, earning: _Earning, others: Ints, *, sampled: bool = False
    ) -> Values:
        rows, shapes = self._shapes(rows, above, tied)
        request = self._request[rows]
        gains = {id(gain): None if gain is None else gain[rows] for gain in self._gains}

        def values(shapes: Shapes, request: Ints, gains: Mapping[int, Numbers | None]) -> Floats:
            # Sampling can take away any item above but a relevant one.
            near = np.flatnonzero(
                (shapes.relevant_above if sampled else shapes.above) < (self._depth or np.inf)
            )
            if len(near) < len(request):
                shapes, request = shapes[near], request[near]
                gains = {key: None if gain is None else gain[near] for key, gain in gains.items()}
            return self._finish(self._earned(request, earning(shapes, request), gains), others)

        if shapes.tied.max(initial=1) == 1:
            return Values.exact(values(shapes, request, gains))
        # The members of a tie earn alike, so one stands for all.
        first, members = runs(request, shapes.above)
        of_ties = {
            key: members if gain is None else np.add.reduceat(gain, first) for key, gain in gains.items()
        }
        expected = values(shapes[first], request[first], of_ties)
        if not self._extremes:
            return Values.exact(expected)
        turn = ranges(0, members)
        last_first = shapes.relevant_above + shapes.relevant_tied - 1 - turn
        worst = Shapes.untied(shapes.above + shapes.tied - 1 - turn, last_first, shapes.relevant)
        best = Shapes.untied(shapes.above + turn, shapes.relevant_above + turn, shapes.relevant)
        return Values(expected, values(worst, request, gains), values(best, request, gains))

    def _earned(
        self, request: Ints, earned: dict[Credit, Floats], gains: Mapping[int, Numbers | None]
    ) -> list[Floats]:
        """Return each metric's Σ gain · credit, by request. `gains` are by the id of the metric's array."""
        keys, sums = list(zip(self._credits, map(id, self._gains), strict=True)), {}
        for credit, key in dict.fromkeys(keys):
            terms = earned[credit] if (gain := gains[key]) is None else earned[credit] * gain
            sums[credit, key] = np.bincount(request, terms, len(self.requests)).astype(float, copy=False)
        return [sums[key] for key in keys]

    def _finish(self, earned: list[Floats], others: Ints) -> Floats:
        formulas, known = self._formulas
        columns = [*known, pl.Series("others", others), *map(pl.Series, map(str, range(len(earned))), earned)]
        values = np.stack([column.to_numpy() for column in pl.DataFrame(columns).select(formulas)])
        near = np.flatnonzero(values > 1 - _ROUNDING)
        values.flat[near[values.flat[near] < 1 + _ROUNDING]] = 1.0
        return values

    @cached_property
    def _formulas(self) -> tuple[list[pl.Expr], list[pl.Series]]:
        """Each metric's formula, and the columns that they use which no ranking changes."""
        formulas, columns = [], [pl.Series("relevant", self._counts)]
        for number, metric in enumerate(self._metrics):
            fixed = {name: f"{name} {number}" for name in ("ideal", "gain", "best_gain")}
            sums = Sums(*map(pl.col, (str(number), *fixed.values(), "relevant", "others")))
            formula = metric.value(sums).cast(pl.Float64).alias(str(number))
            used = formula.meta.root_names()
            formulas.append(formula)
            columns += [
                pl.Series(column, self._fixed(name, number))
                for name, column in fixed.items()
                if column in used
            ]
        return formulas, columns

    @cached_property
    def _place(self) -> Ints:
        """Per row, its place in the ideal order."""
        return ranges(0, self._counts)

    def _fixed(self, name: str, number: int) -> Floats:
        gain, credit = self._gains[number], self._credits[number]
        if name == "best_gain":
            return np.ones(len(self._first)) if gain is None else gain[self._first]
        if name == "ideal":
            places = np.arange(self._counts.max(initial=0))
            by_place = credit.expected(Shapes.untied(places, places, places + 1))
            if gain is None:
                return np.cumsum(by_place)[self._counts - 1]
            gain = gain * by_place[self._place]
        return (self._counts if gain is None else np.bincount(self._request, gain, len(self._first))).astype(
            float, copy=False
        )


def _gains(
    metrics: Sequence[RankingMetric], item: Ints, grade: Floats, catalogue: Catalogue | None
) -> list[Floats | None]:
    """Return each metric's gain for each pair, or None where that is 1. Equal formulas share one array."""
    known: list[tuple[pl.Expr, Floats | None]] = [(pl.lit(1.0), None)]
    for metric in metrics:
        formula = metric.item_gain()
        if not (same := [gain for other, gain in known if formula.meta.eq(other)]):
            weights = {name: catalogue.weights(name, item) for name in metric.attributes if catalogue}
            pairs = pl.DataFrame({"grade": grade, **weights}).with_columns(gain=formula.cast(pl.Float64))
            same = [None if (pairs["gain"] == 1).all() else pairs["gain"].to_numpy()]
        known.append((formula, gain := same[0]))
        if gain is not None and not gain.max(initial=0) <= (
            _MAX_GAIN if metric.is_share else _MAX_SQUARED_GAIN
        ):
            raise InputError(
                f"{metric} cannot be computed: with a grade of {grade[gain.argmax()]:g}, a gain such as 2^grade "
                "overflows. Use the linear gain, or turn counts into a few grades (`thresholds` under [relevance])."
            )
    return [gain for _, gain in known[1:]]
