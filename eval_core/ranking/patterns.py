"""Whether lists look like scored candidate sets, which would pass for a very good full ranking."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from eval_core.common.arrays import Ints
from eval_core.ranking.batch import Batch
from eval_core.ranking.candidates import others_listed
from eval_core.ranking.placements import Placements

# With fewer requests, a good model's lists could look like candidate sets by chance.
_ENOUGH_TO_TELL = 100
# Late events and unscored items spoil some sets, which must not hide the others.
_NEARLY_ALL, _MANY = 0.98, 0.5


@dataclass(frozen=True)
class ListPattern:
    """Lists by their length as given, and those that hold all of a request's relevant items by their other items.

    A seen item may have been a negative or a positive of its set, so the others are a least and a most.
    """

    lengths: Counter[int] = field(default_factory=Counter)
    least_others: Counter[int] = field(default_factory=Counter)
    most_others: Counter[int] = field(default_factory=Counter)

    @classmethod
    def of(cls, batch: Batch, placements: Placements) -> Self:
        fits = placements.served & (placements.length < batch.catalogue.size / 2)
        fits[batch.relevant.request[placements.tied == 0]] = False
        others = others_listed(batch, placements)
        lengths = (placements.length + placements.removed)[placements.served]
        return cls(_counted(lengths), _counted(others[fits]), _counted((others + placements.removed)[fits]))

    def __add__(self, other: "ListPattern") -> "ListPattern":
        return ListPattern(
            self.lengths + other.lengths,
            self.least_others + other.least_others,
            self.most_others + other.most_others,
        )

    def candidate_sets(self) -> tuple[int, int] | None:
        """If the lists plainly are such sets: how many of them fit, and their number of negatives."""
        requests = self.lengths.total()
        if requests < _ENOUGH_TO_TELL or not self.most_others:
            return None
        fitting, found = 0, (0, 0)
        for size in sorted(self.least_others | self.most_others):
            fitting += self.least_others[size]
            found = max(found, (fitting, size), key=lambda own: own[0])
            fitting -= self.most_others[size]
        if found[0] < _NEARLY_ALL * requests:
            # A top k has one length. Candidate sets have one number of others, and grow with the relevant items.
            [(size, fitting)] = self.most_others.most_common(1)
            found = (fitting, size) if fitting > max(_MANY * requests, *self.lengths.values()) else (0, 0)
        return found if found[1] else None


def _counted(numbers: Ints) -> Counter[int]:
    values, counts = np.unique(numbers, return_counts=True)
    return Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))
