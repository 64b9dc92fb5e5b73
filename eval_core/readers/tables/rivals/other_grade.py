"""Refuse relevance in which an unused column could be the grade."""

import polars as pl

from eval_core.common.spelling import normalised_name
from eval_core.readers.column_names import two_columns
from eval_core.readers.possible_grades import (
    DISTINCT_CELLS,
    Cells,
    are_amounts,
    are_flags,
    is_label_name,
    possible_grades,
    refuse_possible_grades,
)
from eval_core.readers.tables.columns import loose_numbers, unused_scalars
from eval_core.readers.tables.draft import Draft, unused

_PLAIN_GRADES = ("grade", "relevance", "rel")


def refuse_other_grade(draft: Draft) -> None:
    """Raise if a column of labels is unused where there is no grade, or if it disagrees with the grade."""
    if "grade" in draft.declared:
        return
    names = unused_scalars(draft)
    if "grade" not in draft.names:
        head = {name: draft.first_cells(name) for name in names}
        found = possible_grades(head, lambda name: _distinct_cells(draft, name))
        refuse_possible_grades(draft.raw.name, "grade", found)
        return
    grade_name = draft.names["grade"]
    if normalised_name(grade_name) in _PLAIN_GRADES:
        return
    for name in names:
        # A truth's `score` may well be a model's, so any 0/1 column is a rival to it.
        is_rival = is_label_name(name) or (normalised_name(grade_name) == "score" and _is_flag(draft, name))
        if is_rival and draft.has_row(loose_numbers(draft, unused(name)) != loose_numbers(draft, "grade")):
            raise two_columns(draft.raw.name, "grade", grade_name, name)


def unused_amounts(draft: Draft) -> list[str]:
    """Return the unused columns that hold numbers other than ids, times and row numbers."""
    return [name for name in unused_scalars(draft) if are_amounts(name, draft.first_cells(name))]


def _is_flag(draft: Draft, name: str) -> bool:
    cells = _distinct_cells(draft, name)
    return len(cells) > 1 and are_flags(cells)


def _distinct_cells(draft: Draft, name: str) -> Cells:
    cells = draft.untraced.select(unused(name)).unique().head(DISTINCT_CELLS).cast(pl.String)
    return cells.collect(engine="streaming").to_series().to_list()
