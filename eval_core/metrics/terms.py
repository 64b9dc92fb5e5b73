"""The sums that ranking metrics are made of: Σ gain · credit, over a request's relevant items."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eval_core.common.arrays import Floats, Indices, Ints, distinct
from eval_core.common.loops import loop
from eval_core.metrics.credit import Credit, Shapes
from eval_core.metrics.ties import Ties


class Gains(NamedTuple):
    by_pair: Floats  # a row per kind of gain, and a column per relevant pair
    of_term: Indices  # each term's kind


@dataclass(frozen=True)
class Terms:
    """Distinct products of a credit and a gain. Metrics such as precision and recall share one."""

    credits: Sequence[Credit]
    gains: Gains

    @property
    def need_relevant(self) -> bool:
        return any(credit.needs_relevant for credit in self.credits)

    def table(self, shapes: Shapes) -> Floats:
        """Return a row per shape, with each term's credit."""
        earned = {credit: credit.expected(shapes) for credit in dict.fromkeys(self.credits)}
        return np.stack([earned[credit] for credit in self.credits], axis=1, dtype=float)

    def credits_of(self, ties: Ties, relevant: Ints) -> tuple[Floats, Ints]:
        """Return a table and each tie's row of it. Millions of ties share a few thousand shapes."""
        columns = [ties.others_above, ties.others_tied, ties.relevant_above, ties.relevant_tied]
        if self.need_relevant:
            columns.append(relevant[ties.request])
        examples, shape_of = distinct(*columns)
        return self.table(ties.shapes(examples, relevant)), shape_of

    def sums(self, ties: Ties, relevant: Ints) -> Floats:
        """Return a row per term and a column per request. `relevant` is each request's number of pairs."""
        return _add_up(ties, *self.credits_of(ties, relevant), self.gains, len(relevant))


@loop
def _add_up(ties: Ties, table: Floats, shape_of: Ints, gains: Gains, requests: int) -> Floats:
    sums = np.zeros((len(gains.of_term), requests))
    gain_of_tie = np.zeros(len(gains.by_pair))
    for tie in range(len(shape_of)):
        for kind in range(len(gain_of_tie)):
            gain_of_tie[kind] = gain_of(ties, tie, gains, kind)
        for term in range(len(gains.of_term)):
            sums[term, ties.request[tie]] += table[shape_of[tie], term] * gain_of_tie[gains.of_term[term]]
    return sums


def gain_of(ties: Ties, tie: int, gains: Gains, kind: int) -> float:
    """Return the sum of one kind of gain over a tie's members."""
    gain = 0.0
    for member in range(ties.first[tie], ties.first[tie] + ties.relevant_tied[tie]):
        gain += gains.by_pair[kind, ties.pairs[np.uint64(member)]]
    return gain
