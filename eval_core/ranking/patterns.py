"""Whether lists look like scored candidate sets, which would pass for a very good full ranking."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from eval_core.common.arrays import Ints
from eval_core.ranking.batch import Batch
from eval_core.ranking.candidates import others_listed
from eval_core.ranking.placements import Placements, Ranker

# With fewer requests, a good model's lists could look like candidate sets by chance.
_ENOUGH_TO_TELL = 100
# Late events and unscored items spoil some sets, which must not hide the others.
_NEARLY_ALL, _MANY = 0.98, 0.5
_ENOUGH_ROWS = 50  # Fewer rows could all be judged ones by chance.


@dataclass(frozen=True)
class ListPattern:
    """Counts of lists by their length, and of lists that hold every relevant item by their number of other items.

    A seen item may have been a negative or a positive of its set, so that number has a least and a most value.
    """

    lengths: Counter[int] = field(default_factory=Counter)
    least_others: Counter[int] = field(default_factory=Counter)
    most_others: Counter[int] = field(default_factory=Counter)
    rows: Counter[str] = field(default_factory=Counter)  # "listed", "unjudged", "graded", "left out"

    @classmethod
    def of(cls, batch: Batch, ranker: Ranker, placements: Placements) -> Self:
        served = placements.served_itself & batch.is_scored
        excluded = batch.relevant.request[batch.catalogue.excluded_rows(batch.relevant.item)]
        excluded_counts = np.bincount(excluded, minlength=len(batch))
        findable = batch.relevant.counts - excluded_counts
        # Any list holds all of no items, so those requests tell nothing.
        telling = served & (findable > 0)
        pool = batch.catalogue.size if batch.shelves is None else batch.unseen
        fits = telling & (placements.length < pool / 2)
        # Gaps in the ranks make a list long without giving it a single negative.
        fits &= (
            2 * placements.counts.get("list_rows", 0) > (placements.length + placements.removed)[served].sum()
        )
        others = others_listed(batch, placements)
        fits &= placements.length - others == findable
        lengths = (placements.length + placements.removed)[telling]
        most_others = others + np.maximum(placements.removed - excluded_counts, 0)
        listed = int(placements.length[served].sum())
        rows = Counter(listed=listed, unjudged=int(others[served].sum()))
        if (zeros := batch.not_relevant) is not None and (others <= zeros.counts)[served].all():
            found = int((~np.isnan(ranker.score(batch, zeros)) & served[zeros.request]).sum())
            rows["unjudged"] -= found
            rows["graded"] = found + int((np.diff(batch.grade) != 0).sum())
            rows["left out"] = int(batch.unseen[served].sum()) - listed
        return cls(_counted(lengths), _counted(others[fits]), _counted(most_others[fits]), rows)

    def __add__(self, other: "ListPattern") -> "ListPattern":
        return ListPattern(
            self.lengths + other.lengths,
            self.least_others + other.least_others,
            self.most_others + other.most_others,
            self.rows + other.rows,
        )

    @property
    def candidates(self) -> str | None:
        """The name for the candidates that the lists order, if those are plainly not the catalogue."""
        return "judged" if self._is_judged_only else "sampled" if self.candidate_sets() else None

    @property
    def _is_judged_only(self) -> bool:
        """Whether the lists only order items that the truth grades, and leave the rest of the catalogue out."""
        rows = self.rows
        return (
            rows["listed"] >= _ENOUGH_ROWS
            and not rows["unjudged"]
            and rows["graded"] > 0
            and rows["left out"] > 0
        )

    def candidate_sets(self) -> tuple[int, int] | None:
        """Return how many lists look like scored candidate sets, and their number of negatives, if they plainly do."""
        requests = self.lengths.total()
        if requests < _ENOUGH_TO_TELL or not self.most_others:
            return None
        fitting, found = 0, (0, 0)
        for size in sorted(self.least_others | self.most_others):
            fitting += self.least_others[size]
            found = max(found, (fitting, size), key=lambda candidate: candidate[0])
            fitting -= self.most_others[size]
        if found[0] < _NEARLY_ALL * requests:
            # A top k has one length. Candidate sets have one number of others, and grow with the relevant items.
            [(size, fitting)] = self.most_others.most_common(1)
            found = (fitting, size) if fitting > max(_MANY * requests, *self.lengths.values()) else (0, 0)
        return found if found[1] else None


def _counted(numbers: Ints) -> Counter[int]:
    values, counts = np.unique(numbers.astype(np.int32), return_counts=True)
    return Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))
