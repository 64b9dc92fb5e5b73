"""Turn rows that hold a list of items in one cell into a row per item."""

import re
from contextlib import suppress
from dataclasses import replace

import polars as pl

from eval_core.common.spelling import normalised_name
from eval_core.errors import InputError
from eval_core.readers.column_names import ITEM_LIST_NAMES, assign_roles, usual_columns
from eval_core.readers.file_options import FileOptions
from eval_core.readers.tables.draft import Draft, unused
from eval_core.readers.tables.list_text import has_list_marks, is_bracketed, parsed_lists
from eval_core.readers.tables.raw import ORIGIN, POSITION, Scratch
from eval_core.readers.tables.rivals.other_key import refuse_other_key

MAX_LIST_ITEMS = 1_000_000
_TWO_NUMBERS = re.compile(r"\d[.)]*[\s,;|]+[\w.(]*[-+]?\.?\d")
_VALUE_ROLES = ("rank", "score", "grade")


def holds_lists(draft: Draft, options: FileOptions) -> bool:
    """Return whether the item column has a list in each cell, as a list or as text."""
    if draft.kind in ("items", "attributes", "scored", "experiments"):
        return False
    dtype = draft.dtype("item")
    if isinstance(dtype, pl.List | pl.Array):
        return True
    if dtype != pl.String or draft.kind in ("catalogue", "eligibility") or POSITION in draft.names.values():
        return False
    is_named_as_list = normalised_name(draft.names["item"]) in ITEM_LIST_NAMES
    has_values = any(role in draft.names for role in _VALUE_ROLES)
    if is_named_as_list and not has_values:
        return True
    item = pl.col("item")
    if options.list_separator:
        return draft.has_row(item.str.contains(options.list_separator, literal=True))
    if is_named_as_list or (draft.kind == "lists" and not has_values):
        return has_list_marks(draft, "item")
    looks_like_list = any(cell.endswith(("]", ")")) for cell in draft.first(item, 1))
    return looks_like_list and not draft.has_row(~is_bracketed(item))


def with_row_per_item(draft: Draft, options: FileOptions, scratch: Scratch) -> Draft:
    """Return a row for each listed item, with what parallel lists and the fields of its struct say of it."""
    listed_roles = ["item", *(role for role in _VALUE_ROLES if _is_listed(draft, role, options))]
    role_lists = {role: _as_lists(draft, role, draft.names[role], options) for role in listed_roles}
    is_text = any(draft.dtype(role) == pl.String for role in listed_roles)
    draft = draft.with_rows(draft.rows.with_columns(**role_lists), is_costly=False)
    if is_text:  # parsed once, however often the rows are read
        parsed = scratch.saved(draft.rows) if draft.raw.frame is None else draft.rows.collect().lazy()
        draft = draft.with_rows(parsed)
    length = pl.col("item").list.len().fill_null(0)
    draft = _with_checked_lengths(draft, length, listed_roles[1:])
    parallel = _parallel_unused_lists(draft, length, options)
    rows = draft.rows.with_columns(lists.alias(unused(name)) for name, lists in parallel.items())
    rows = rows.filter(length > 0)
    exploded = [*listed_roles, *map(unused, parallel)]
    draft = replace(draft, listed_names=list(parallel))
    if draft.kind == "lists" and "score" not in listed_roles:
        draft = draft.without_role("score")
    if draft.kind == "lists" and "rank" not in listed_roles:
        rows = rows.with_columns(rank=pl.int_ranges(1, length + 1, dtype=pl.Int32))
        exploded.append("rank")
        draft = replace(draft, names=draft.names | {"rank": POSITION})
    rows = rows.explode(exploded)
    # Each check would explode the lists again. Unused columns stay lazy, as a copy for each item may be large.
    if draft.raw.frame is not None and not draft.unused_names:
        rows = rows.collect().lazy()
    by_item = _with_struct_fields(draft.with_rows(rows, is_costly=False), options)
    if draft.kind == "lists":
        _refuse_second_list(draft, by_item)
    return by_item


def _is_listed(draft: Draft, role: str, options: FileOptions) -> bool:
    if role not in draft.names:
        return False
    if draft.dtype(role) == pl.String:
        return bool(options.list_separator) or has_list_marks(draft, role)
    return isinstance(draft.dtype(role), pl.List | pl.Array)


def _as_lists(draft: Draft, column: str, name: str, options: FileOptions) -> pl.Expr:
    dtype = draft.dtype(column)
    if dtype == pl.String:
        return parsed_lists(draft, column, name, options.list_separator)
    return pl.col(column).arr.to_list() if isinstance(dtype, pl.Array) else pl.col(column)


def _with_checked_lengths(draft: Draft, length: pl.Expr, parallel_roles: list[str]) -> Draft:
    """Refuse lists that are too long or differ in length from their scores, and count the empty ones."""
    faults = {
        f"the list has more than the limit of {MAX_LIST_ITEMS:,} items. Shorten it.": length > MAX_LIST_ITEMS
    }
    if parallel_roles:
        is_uneven = pl.any_horizontal(pl.col(parallel_roles).list.len().fill_null(0) != length)
        faults["the parallel lists differ in length. Give each item one score, rank or grade."] = is_uneven
    empty_lists, *has_fault = draft.measure(
        (length == 0).sum(), *(is_bad.any() for is_bad in faults.values())
    )
    if any(has_fault):
        for cause, is_bad in faults.items():
            draft.refuse_any(is_bad, "item", cause)
    return draft.counting("empty_lists", empty_lists) if draft.kind == "lists" else draft


def _parallel_unused_lists(draft: Draft, length: pl.Expr, options: FileOptions) -> dict[str, pl.Expr]:
    """Return the unused columns that hold a value for each listed item, as lists."""
    parallel = {}
    for name in draft.unused_names:
        column = unused(name)
        if not _may_be_listed(draft, column):
            continue
        with suppress(InputError):  # text that only looked like a list
            lists = _as_lists(draft, column, name, options)
            if not draft.has_row(lists.list.len().fill_null(0) != length):
                parallel[name] = lists
    return parallel


def _may_be_listed(draft: Draft, column: str) -> bool:
    if draft.dtype(column) == pl.String:
        return any(_TWO_NUMBERS.search(cell) for cell in draft.head[column].drop_nulls())
    return isinstance(draft.dtype(column), pl.List | pl.Array)


def _with_struct_fields(draft: Draft, options: FileOptions) -> Draft:
    """Give the fields of items such as Spark's {item, rating} their roles. The others are unused columns."""
    dtype = draft.dtype("item")
    if not isinstance(dtype, pl.Struct):
        return draft
    fields = [field.name for field in dtype.fields]
    optional = ["rank", "score"] if draft.kind == "lists" else ["grade"]
    mapping = {role: options.columns[role] for role in optional if role in options.columns}
    mapping["item"] = (usual_columns(fields, "single item") or fields)[0]
    names = assign_roles(draft.raw.name, fields, ["item"], optional, mapping, shared=optional)
    others = [field for field in fields if field not in names.values()]
    columns = names | {unused(field): field for field in others}
    cells = {column: pl.col("item").struct.field(field) for column, field in columns.items()}
    return replace(
        draft.with_rows(draft.rows.with_columns(**cells), is_costly=False),
        names=draft.names | names | {"item": draft.names["item"]},
        listed_names=[*draft.listed_names, *others],
        unused_names=list(dict.fromkeys([*draft.unused_names, *others])),
    )


def _refuse_second_list(by_list: Draft, by_item: Draft) -> None:
    keys = by_list.keys
    if not keys:
        return
    key = keys[-1]
    key_rows = by_list.rows.select(ORIGIN, *keys).drop_nulls().collect(engine="streaming")
    repeats = key_rows.filter(~pl.struct(keys).is_first_distinct())
    if not repeats.is_empty():
        refuse_other_key(by_item)
        raise InputError(
            f"{by_list.raw.place(repeats[ORIGIN][0])}: {key} {repeats[key][0]} has a second list. "
            f"Give each {key} one row, or give a row per item with a rank or score column."
        )
