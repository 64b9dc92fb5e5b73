"""Outcomes: further grades of the same requests. A task cuts them along with those of the relevance."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eval_core.common.arrays import Floats
from eval_core.ranking.batch import Batch, Outcome
from eval_core.tasks.shard import UNGRADED, Graded


def with_outcomes(graded: Graded, by_outcome: Sequence[Graded]) -> Graded:
    """Return the rows of the relevance and then of each outcome, with a column of `outcomes` for each."""
    parts = [graded, *by_outcome]
    ends = np.cumsum([len(part) for part in parts])
    outcomes = np.zeros((ends[-1], len(by_outcome)))
    for column, part in enumerate(by_outcome):
        outcomes[ends[column] : ends[column + 1], column] = part.grade
    grade = np.pad(graded.grade.astype(float), (0, ends[-1] - len(graded)), constant_values=UNGRADED)
    filled = [part for part in parts if len(part)] or [graded]
    columns = {name: np.concatenate([part.columns[name] for part in filled]) for name in filled[0].columns}
    return Graded(**columns | {"grade": grade, "outcomes": outcomes})


def with_outcomes_apart(batch: Batch, grades: Floats | None, names: Sequence[str]) -> Batch:
    """Separate a batch's pairs into the relevance and each outcome.

    The batch holds the pairs that any rule grades. `grades` has a row per pair and a column per outcome.
    """
    if grades is None:
        return batch

    def outcome_of(grade: Floats) -> Outcome:
        rows = np.flatnonzero(grade > 0)
        is_repeat = None if batch.is_repeat is None else batch.is_repeat[rows]
        day = None if batch.day is None else batch.day[rows]
        return Outcome(batch.relevant[rows], grade[rows], is_repeat, day)

    relevance = outcome_of(batch.grade)
    return replace(
        batch,
        relevant=relevance.pairs,
        grade=relevance.grade,
        is_repeat=relevance.is_repeat,
        day=relevance.day,
        outcomes={name: outcome_of(grade) for name, grade in zip(names, grades.T, strict=True)},
    )
