"""Drop the row of totals that a spreadsheet or a pivot table puts below scored rows."""

import math

import polars as pl

from eval_core.readers.tables.draft import Draft

_ROUNDING = 1e-3  # of a sum, when it was saved


def without_total_row(draft: Draft) -> Draft:
    """Drop and count a last row that has a word of its own as its key, and sums or nothing as its numbers."""
    key = draft.keys[0]
    if draft.dtype(key) != pl.String:
        return draft
    tail = draft.untraced.tail(2).collect(engine="streaming")
    if tail[key].drop_nulls().n_unique() < 2:
        return draft
    last = tail.row(1, named=True)
    is_last = pl.col(key).eq_missing(last[key])
    roles = [role for role in ("grade", "score", "rank") if role in draft.names and last[role] is not None]
    sums_above = (pl.col(role).filter(~is_last).cast(pl.Float64).sum() for role in roles)
    rows_with_key, *sums = draft.measure(is_last.sum(), *sums_above)
    are_sums = (
        math.isclose(total, last[role], rel_tol=_ROUNDING) for role, total in zip(roles, sums, strict=True)
    )
    if rows_with_key > 1 or not roles or not all(are_sums):
        return draft
    return draft.with_rows(draft.rows.filter(~is_last)).counting("total_rows", 1)
