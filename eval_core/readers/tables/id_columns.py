"""Read a draft's ids by the one rule for ids, and drop and count the rows that have none."""

import re
from collections.abc import Collection

import polars as pl

from eval_core.common.clean_ids import (
    INEXACT_ID,
    ROUNDED,
    WHOLE_NUMBER,
    MissingIds,
    can_be_ids,
    is_inexact,
    listed_markers,
    read_ids,
)
from eval_core.errors import InputError
from eval_core.readers.tables.columns import wrong_type
from eval_core.readers.tables.draft import Draft
from eval_core.readers.tables.layouts import LAYOUTS

_MOST_COMPARISONS = 4  # With more, one look-up in a set is quicker.


def with_ids(draft: Draft, roles: Collection[str], missing_ids: MissingIds) -> Draft:
    """Return the draft with the ids of those roles that it has as integers or text, or null for a marker."""
    present = [role for role in roles if role in draft.names and role in LAYOUTS[draft.kind].roles]
    untidy_roles = [role for role in present if not _is_tidy(draft, role, missing_ids)]
    for role in untidy_roles:
        if not missing_ids and _spells_natural_numbers(draft, role):
            draft = draft.with_rows(draft.rows.with_columns(pl.col(role).cast(pl.Int64)))
        else:
            ids = _ids(draft, role, missing_ids).alias(role)
            draft = draft.with_rows(draft.rows.with_columns(ids)).with_ids_missing_in(role)
    return draft


def without_missing_ids(draft: Draft) -> Draft:
    """Drop and count the rows that lack an id."""
    roles = [role for role in draft.roles_with_gaps if role in draft.names]
    if not roles:
        return draft
    lacks_id = pl.any_horizontal(pl.col(roles).is_null())
    rows, dropped, *ids_by_role = draft.measure(
        pl.len(), lacks_id.sum(), *(pl.col(role).count() for role in roles)
    )
    if not dropped:
        return draft
    empty_roles = [role for role, ids in zip(roles, ids_by_role, strict=True) if not ids]
    # The warehouse's `relevance` has a request column that the task `user` leaves empty.
    if "request" in empty_roles and "user" in draft.names and draft.kind != "impressions":
        return without_missing_ids(draft.without_role("request"))
    if dropped == rows:
        lacking = " or ".join(empty_roles or roles)
        raise InputError(
            f"{draft.raw.name}: every row lacks its {lacking} id, or has a marker such as NULL or -1 in its "
            "place. Check the job that wrote it. If the markers are ids, say so with missing_ids = []."
        )
    count = "list_rows_without_id" if draft.kind == "lists" else "rows_without_id"
    return draft.with_rows(draft.rows.filter(~lacks_id)).counting(count, dropped)


def _ids(draft: Draft, role: str, missing_ids: MissingIds) -> pl.Expr:
    dtype = draft.dtype(role)
    if not can_be_ids(dtype):
        raise wrong_type(draft, role, "whole numbers or text")
    if not dtype.is_integer():
        draft.refuse_any(
            is_inexact(pl.col(role), dtype),
            role,
            lambda value: (
                f"the {role} id {value} is {INEXACT_ID}. Export the ids again, as text or integers."
            ),
        )
    return read_ids(draft.untraced, role, missing_ids).ids


def _is_tidy(draft: Draft, role: str, missing_ids: MissingIds) -> bool:
    """Return whether a quick look shows that every cell is an id as it stands."""
    dtype = draft.dtype(role)
    if dtype.is_integer() and dtype != pl.Int128:
        return not missing_ids and _has_only_natural_numbers(draft, role)
    # In a text file all ids are text, and whole numbers among them are quicker to work with as integers.
    was_saved_as_text = dtype == pl.String and draft.is_unchanged
    return was_saved_as_text and _has_only_plain_text(draft, role, listed_markers(missing_ids))


def _has_only_natural_numbers(draft: Draft, role: str) -> bool:
    column = draft.in_memory(role)
    if column is None:
        return not draft.has_row(pl.col(role).is_null() | (pl.col(role) < 0))
    lowest = column.min()
    return not column.has_nulls() and (not isinstance(lowest, int) or lowest >= 0)


def _spells_natural_numbers(draft: Draft, role: str) -> bool:
    """Return whether text holds nothing but plain digits, as most files' ids do. One pass tells."""
    if draft.dtype(role) != pl.String:
        return False
    number = pl.col(role).cast(pl.Int64, strict=False)
    is_natural = (number >= 0) & (number.cast(pl.String) == pl.col(role))
    return not draft.has_row(~is_natural.fill_null(False))


def _has_only_plain_text(draft: Draft, role: str, markers: list[str]) -> bool:
    cell = pl.col(role)
    is_untidy = cell.is_null() | _is_among(draft, role, ["", *markers])
    # Only a column of numbers can have had some rounded or saved as floats, so other text is not searched.
    if any(re.match(f"{WHOLE_NUMBER}|{ROUNDED}", text) for text in draft.first(cell, 1)):
        is_untidy |= cell.str.ends_with(".0") | cell.str.contains("+", literal=True)
    return not draft.has_row(is_untidy)


def _is_among(draft: Draft, role: str, markers: list[str]) -> pl.Expr:
    """Return whether each id is a marker. In memory, the ids' lengths rule most markers out at little cost."""
    cell = pl.col(role)
    if draft.in_memory(role) is None:
        return cell.is_in(markers)
    [shortest] = draft.measure(cell.str.len_bytes().min())
    possible = [marker for marker in markers if len(marker.encode()) >= (shortest or 0)]
    if len(possible) > _MOST_COMPARISONS:
        return cell.is_in(possible)
    return pl.any_horizontal(False, *(cell == marker for marker in possible))
