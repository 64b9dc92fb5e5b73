"""Placements → each request's value of each metric."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats, Ints, order_within, runs, stable_order
from eval_core.metrics import formulas
from eval_core.metrics.credit import Credit, Shapes, credits
from eval_core.metrics.names import Metric, deepest_cutoff
from eval_core.metrics.sampling import sampled_credits
from eval_core.ranking.batch import Pairs
from eval_core.ranking.placements import Placements

# A sum of chances that should be 1 misses it by less than this. Anything further off is left to be seen.
_ROUNDING = 1e-10


@dataclass(frozen=True)
class Values:
    """A row per metric and a column per request: the expectation over tie orders, and its extremes."""

    value: Floats
    worst: Floats
    best: Floats

    @classmethod
    def exact(cls, value: Floats) -> "Values":
        """Where nothing ties, one array serves as all three."""
        return cls(value, value, value)

    def of_requests(self, requests: Ints) -> "Values":
        if self.worst is self.value:
            return Values.exact(self.value[:, requests])
        return Values(self.value[:, requests], self.worst[:, requests], self.best[:, requests])

    def filled_in(self, requests: Ints, part: "Values") -> "Values":
        """These values with `part` written over the columns of `requests`, in place where possible."""
        whole = self
        if self.worst is self.value and part.worst is not part.value:
            whole = Values(self.value, self.value.copy(), self.value.copy())
        whole.value[:, requests] = part.value
        if whole.worst is not whole.value:
            whole.worst[:, requests], whole.best[:, requests] = part.worst, part.best
        return whole


class Grader:
    """Grades any number of rankings against one batch's relevance. Every request has a relevant item."""

    def __init__(
        self, relevant: Pairs, grade: Floats, metrics: Sequence[Metric], *, extremes: bool = True
    ) -> None:
        self._extremes = extremes  # if not, `worst` and `best` merely repeat the value
        self._metrics, self._depth, self._requests = metrics, deepest_cutoff(metrics), relevant.requests
        self._credits = {formulas.credit_of(metric) for metric in metrics}
        # Pairs are kept in the ideal order, so that a tie's members are always best first.
        all_equal = not len(grade) or grade.min() == grade.max()
        self._ideal = slice(None) if all_equal else order_within(relevant.request, -grade)
        self._request, self._grade = relevant.request.astype(np.intp), grade[self._ideal]
        self._per_request = self._describe_requests(relevant)

    def full(self, above: Ints, tied: Ints) -> Values:
        """Values over everything that was ranked."""
        above, tied = above[self._ideal], tied[self._ideal]
        counted = (tied > 0) if self._depth is None else (tied > 0) & (above < self._depth)
        return self._values(
            np.flatnonzero(counted), above, tied, lambda shapes, _: credits(shapes, self._credits)
        )

    def uniform(self, placements: Placements, negatives: Ints, size: int) -> Values:
        """Expected values among each request's relevant items and `size` of their `negatives`."""
        request, above, tied = self._request, placements.above[self._ideal], placements.tied[self._ideal]
        # A ranking says nothing of what it leaves out, so all of that ties behind it.
        unranked = tied == 0
        left_out = np.bincount(request[unranked], minlength=self._requests) + negatives
        above = np.where(unranked, placements.length[request], above)
        tied = np.where(unranked, left_out[request], tied)

        def expected_credits(shapes: Shapes, requests: Ints) -> dict[Credit, Floats]:
            return sampled_credits(shapes, negatives[requests], size, self._depth, self._credits)

        return self._values(np.flatnonzero(placements.served[request]), above, tied, expected_credits)

    def _values(
        self, rows: Ints, above: Ints, tied: Ints, credit: Callable[[Shapes, Ints], dict[Credit, Floats]]
    ) -> Values:
        rows = rows[stable_order(self._request[rows], above[rows])]
        request, grade, above, tied = self._request[rows], self._grade[rows], above[rows], tied[rows]
        earlier = np.arange(len(rows)) - np.repeat(
            *runs(request)
        )  # relevant items before this one, best first

        def total(shapes: Shapes) -> Floats:
            counted = np.flatnonzero(shapes.relevant_above < (self._depth or np.inf))
            earned = credit(shapes[counted], request[counted])
            return self._finish(self._sums(self._metrics, request[counted], grade[counted], earned))

        if tied.max(initial=1) == 1:
            return Values.exact(total(Shapes.untied(above, earlier)))
        first, members = runs(request, above)
        relevant_tied, turn = np.repeat(members, members), np.arange(len(rows)) - np.repeat(first, members)
        relevant_above = earlier - turn
        value = total(Shapes(above, tied, relevant_above, relevant_tied))
        if not self._extremes:
            return Values.exact(value)
        return Values(
            value,
            worst=total(Shapes.untied(above + tied - 1 - turn, relevant_above + relevant_tied - 1 - turn)),
            best=total(Shapes.untied(above + turn, earlier)),
        )

    def _sums(
        self, metrics: Sequence[Metric], request: Ints, grade: Floats, earned: dict[Credit, Floats]
    ) -> Floats:
        """Each metric's sum over each request's placements."""
        placements = pl.DataFrame(
            {"grade": grade} | {str(credit): values for credit, values in earned.items()}
        )
        added = placements.select(formulas.earned(metric).alias(str(metric)) for metric in metrics)
        return np.array(
            [np.bincount(request, own.to_numpy(), self._requests) for own in added], dtype=np.float64
        )

    def _finish(self, sums: Floats) -> Floats:
        names = [str(metric) for metric in self._metrics]
        frame = self._per_request.hstack(
            [pl.Series(name, row) for name, row in zip(names, sums, strict=True)]
        )
        chosen = (formulas.value(metric, pl.col(str(metric))).alias(str(metric)) for metric in self._metrics)
        values: Floats = frame.select(chosen).to_numpy(writable=True).T
        values[np.abs(values - 1) < _ROUNDING] = 1.0
        return values

    def _describe_requests(self, relevant: Pairs) -> pl.DataFrame:
        """What the divisors need: each request's relevant count, best grade and ideal sums."""
        best_grade = self._grade[relevant.starts[:-1]]
        for metric in self._metrics:
            formulas.check_gain(metric, best_grade.max(initial=0))
        columns = {"relevant": relevant.counts, "best_grade": best_grade}
        if ideals := list(dict.fromkeys(filter(None, map(formulas.ideal_of, self._metrics)))):
            place = np.arange(len(relevant)) - relevant.starts[self._request]
            places = np.arange(relevant.counts.max(initial=0))
            by_place = credits(Shapes.untied(places, places), {formulas.credit_of(ideal) for ideal in ideals})
            earned = {credit: values[place] for credit, values in by_place.items()}
            sums = self._sums(ideals, self._request, self._grade, earned)
            columns |= {f"ideal {ideal}": row for ideal, row in zip(ideals, sums, strict=True)}
        return pl.DataFrame(columns)
