"""A row per user with all of their items becomes a row per item."""

import polars as pl

from eval_core.errors import InputError
from eval_core.readers.names import ITEM_LIST_NAMES, assign_roles, plain
from eval_core.readers.tables.draft import ORIGIN, Draft
from eval_core.readers.tables.kinds import KEYS

MAX_LIST_ITEMS = 1_000_000
_DELIMITERS = (",", " ", "|", ";")


def holds_lists(draft: Draft, *, ranked: bool) -> bool:
    """Whether the item column has a list in each cell, as a list or as text."""
    dtype = draft.dtype("item")
    if isinstance(dtype, pl.List | pl.Array):
        return True
    named_as_list = plain(draft.names["item"]) in ITEM_LIST_NAMES
    others = [role for role in ("rank", "score", "grade") if role in draft.names]
    if dtype != pl.String or not _keys(draft) or not (named_as_list or (ranked and not others)):
        return False
    return (named_as_list and not others) or _delimiter(draft, "item") is not None


def explode_lists(draft: Draft, *, ranked: bool) -> tuple[Draft, int]:
    """The long rows, and the number of lists that were empty."""
    beside = [role for role in ("rank", "score", "grade") if role in draft.names]
    listed = ["item", *(role for role in beside if _is_listed(draft, role))]
    draft = draft.with_rows(draft.rows.with_columns(_as_list(draft, role) for role in listed))
    length = pl.col("item").list.len().fill_null(0)
    _refuse_bad_lists(draft, length, listed[1:], ranked=ranked)
    [empty] = draft.measure((length == 0).sum())
    rows = draft.rows.filter(length > 0)
    if ranked and "rank" not in listed:
        rows = rows.with_columns(rank=pl.int_ranges(1, length + 1, dtype=pl.Int32))
        listed.append("rank")
    long = _unpack_structs(draft.with_rows(rows.explode(listed)), ranked=ranked)
    return long, empty


def _is_listed(draft: Draft, role: str) -> bool:
    dtype = draft.dtype(role)
    return isinstance(dtype, pl.List | pl.Array) or (
        dtype == pl.String and _delimiter(draft, role) is not None
    )


def _delimiter(draft: Draft, role: str) -> str | None:
    cells = [cell.strip() for cell in draft.first(pl.col(role), 1000)]
    found = (mark for mark in _DELIMITERS if any(mark in cell for cell in cells))
    return next(found, "," if any(cell.startswith("[") for cell in cells) else None)


def _as_list(draft: Draft, role: str) -> pl.Expr:
    cell, dtype = pl.col(role), draft.dtype(role)
    if dtype != pl.String:
        return cell.arr.to_list() if isinstance(dtype, pl.Array) else cell
    draft.refuse_any(
        cell.str.contains(r"^\s*(\[\s*[\[({]|\{)"),
        role,
        lambda _: "this list is nested data written as text. Save it as Parquet or JSON Lines.",
    )
    pieces = cell.str.strip_chars("[] \t\n").str.split(_delimiter(draft, role) or " ")
    return pieces.list.eval(pl.element().str.strip_chars(" \t\n'\"")).list.filter(pl.element() != "")


def _keys(draft: Draft) -> list[str]:
    return [role for role in KEYS if role in draft.names]


def _refuse_bad_lists(draft: Draft, length: pl.Expr, parallel: list[str], *, ranked: bool) -> None:
    draft.refuse_any(
        length > MAX_LIST_ITEMS,
        ORIGIN,
        lambda _: f"the list has more than the limit of {MAX_LIST_ITEMS:,} items. Cut it.",
    )
    for role in parallel:
        draft.refuse_any(
            pl.col(role).list.len().fill_null(0) != length,
            ORIGIN,
            lambda _: "the parallel lists differ in length. Export them again.",
        )
    if ranked and (keys := _keys(draft)):
        key = keys[-1]
        draft.refuse_any(
            ~pl.struct(keys).is_first_distinct() & pl.col(key).is_not_null(),
            key,
            lambda value: (
                f"{key} {value} has a second list. Give each {key} one row, "
                "or give a row per item with a rank or score column."
            ),
        )


def _unpack_structs(draft: Draft, *, ranked: bool) -> Draft:
    """Items such as Spark's {item, rating}. A rank among their fields wins over their position."""
    dtype = draft.dtype("item")
    if not isinstance(dtype, pl.Struct):
        return draft
    fields = [field.name for field in dtype.fields]
    try:
        roles = assign_roles(draft.source.name, fields, ["item"], ["rank" if ranked else "grade"], {})
    except InputError:
        roles = {"item": fields[0]}
    unpacked = {role: pl.col("item").struct.field(field) for role, field in roles.items()}
    return draft.with_rows(draft.rows.with_columns(**unpacked))
