"""Turn a row per user, with a list of items in one cell, into a row per item."""

import polars as pl

from eval_core.common.spelling import plain
from eval_core.errors import InputError
from eval_core.readers.names import ITEM_LIST_NAMES, assign_roles, usual_columns
from eval_core.readers.options import FileOptions
from eval_core.readers.tables.ambiguity import refuse_unsorted_lists
from eval_core.readers.tables.draft import Draft
from eval_core.readers.tables.kinds import KEYS
from eval_core.readers.tables.raw import ORIGIN

MAX_LIST_ITEMS = 1_000_000
_PUNCTUATION = ",|;"
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NUMPY_SCALAR = r"\bnp\.\w+\(('[^']*'|[^)]*)\)"  # np.int64(7), as a list of them is printed


def holds_lists(draft: Draft, options: FileOptions, *, ranked: bool) -> bool:
    """Return whether the item column has a list in each cell, as a list or as text."""
    dtype = draft.dtype("item")
    if isinstance(dtype, pl.List | pl.Array):
        return True
    if dtype != pl.String or not _keys(draft):
        return False
    named_as_list, alone = plain(draft.names["item"]) in ITEM_LIST_NAMES, not _value_roles(draft)
    if named_as_list and alone:
        return True
    if options.list_separator:
        return bool(draft.measure(pl.col("item").str.contains(options.list_separator, literal=True).any())[0])
    return (named_as_list or (ranked and alone)) and bool(_marks(draft, "item"))


def explode_lists(draft: Draft, options: FileOptions, *, ranked: bool) -> tuple[Draft, int]:
    """Return the rows per item, and the number of lists that were empty."""
    listed = ["item", *(role for role in _value_roles(draft) if _is_listed(draft, role, options))]
    draft = draft.with_rows(draft.rows.with_columns(_as_list(draft, role, options) for role in listed))
    length = pl.col("item").list.len().fill_null(0)
    _refuse_bad_lists(draft, length, listed[1:], ranked=ranked)
    [empty] = draft.measure((length == 0).sum())
    rows = draft.rows.filter(length > 0)
    by_position = ranked and "rank" not in listed
    if by_position:
        rows = rows.with_columns(rank=pl.int_ranges(1, length + 1, dtype=pl.Int32))
        listed.append("rank")
    draft = draft.with_rows(rows.explode(listed))
    fields = _struct_roles(draft, options, ranked=ranked)
    unpacked = {role: pl.col("item").struct.field(field) for role, field in fields.items()}
    draft = draft.with_rows(draft.rows.with_columns(**unpacked))
    score = fields.get("score") or ("score" in listed and draft.names["score"])
    if by_position and score and "rank" not in fields:
        if plain(str(options.columns.get("score"))) == plain(score):
            return draft.with_rows(draft.rows.drop("rank")), empty
        refuse_unsorted_lists(draft, pl.col(ORIGIN), score)
    return draft, empty


def _keys(draft: Draft) -> list[str]:
    return [role for role in KEYS if role in draft.names]


def _value_roles(draft: Draft) -> list[str]:
    return [role for role in ("rank", "score", "grade") if role in draft.names]


def _is_listed(draft: Draft, role: str, options: FileOptions) -> bool:
    if (dtype := draft.dtype(role)) == pl.String:
        return bool(options.list_separator or _marks(draft, role))
    return isinstance(dtype, pl.List | pl.Array)


def _marks(draft: Draft, role: str) -> list[str]:
    """Return "[" if a cell starts with it, and the separators that some cell holds outside a list's quotes."""
    text = pl.col(role).str.strip_chars()
    is_bracketed = text.str.starts_with("[")
    text = pl.when(is_bracketed).then(text.str.replace_all(rf"([\[,\s])(?:{_QUOTED})", "$1")).otherwise(text)
    tests = {"[": is_bracketed, " ": text.str.contains(r"\s")}
    tests |= {mark: text.str.contains(mark, literal=True) for mark in _PUNCTUATION}
    found = draft.measure(*(test.any() for test in tests.values()))
    return [mark for mark, is_found in zip(tests, found, strict=True) if is_found]


def _as_list(draft: Draft, role: str, options: FileOptions) -> pl.Expr:
    cell, dtype = pl.col(role), draft.dtype(role)
    if dtype != pl.String:
        return cell.arr.to_list() if isinstance(dtype, pl.Array) else cell
    for pattern, fault in (
        (r"^\s*(\[\s*[\[({]|\{)", "is nested data written as text"),
        (rf"""^\[(?:{_QUOTED}|[^'"])*\s\.\.\.[\s,]""", "was cut short with '...' when it was printed"),
    ):
        message = f"this list {fault}. Save the lists as Parquet or JSON Lines."
        draft.refuse_any(cell.str.contains(f"(?s){pattern}"), role, message)
    marks = [] if options.list_separator else _marks(draft, role)
    text = cell.str.strip_chars("[] \t\n")
    if "[" in marks:
        bare = r"[^\s,][^,]*" if "," in marks else r"\S+"
        pieces = text.str.replace_all(_NUMPY_SCALAR, "$1").str.extract_all(f"{_QUOTED}|{bare}")
    elif (separator := options.list_separator or _only_separator(draft, role, marks)) == " ":
        pieces = text.str.extract_all(r"\S+")
    else:
        pieces = text.str.split(separator)
    return pieces.list.eval(pl.element().str.strip_chars(" \t\n'\"")).list.filter(pl.element() != "")


def _only_separator(draft: Draft, role: str, marks: list[str]) -> str:
    """Return the one punctuation mark that the lists hold, or else a space."""
    first, *others = [mark for mark in marks if mark != " "] or [" "]
    # A cell with spaces and no mark is either one title, or a list that a stray mark elsewhere must not merge.
    text = pl.col(role).str.strip_chars()
    if (
        first != " "
        and draft.measure((text.str.contains(r"\s") & ~text.str.contains(first, literal=True)).any())[0]
    ):
        others.append(" ")
    if others:
        raise InputError(
            f"{draft.source.name}: the lists in '{draft.names[role]}' hold both '{first}' and '{others[0]}'. "
            f'Say which separates items, with list_separator = "{first}" or list_separator = "{others[0]}".'
        )
    return first


def _refuse_bad_lists(draft: Draft, length: pl.Expr, parallel: list[str], *, ranked: bool) -> None:
    too_long = f"the list has more than the limit of {MAX_LIST_ITEMS:,} items. Cut it."
    draft.refuse_any(length > MAX_LIST_ITEMS, "item", too_long)
    for role in parallel:
        is_uneven = pl.col(role).list.len().fill_null(0) != length
        draft.refuse_any(is_uneven, role, "the parallel lists differ in length. Export them again.")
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


def _struct_roles(draft: Draft, options: FileOptions, *, ranked: bool) -> dict[str, str]:
    """Return the field of each role, for items such as Spark's {item, rating}. Other items have none."""
    dtype = draft.dtype("item")
    if not isinstance(dtype, pl.Struct):
        return {}
    fields = [field.name for field in dtype.fields]
    optional = ["rank", "score"] if ranked else ["grade"]
    mapping = {role: options.columns[role] for role in optional if role in options.columns}
    mapping["item"] = (usual_columns(fields, "single item") or fields)[0]
    return assign_roles(draft.source.name, fields, ["item"], optional, mapping, shared=optional)
