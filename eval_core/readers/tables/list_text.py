"""Parse lists that are written as text, one to a cell. A cell that cannot be parsed is refused."""

import ast
import json
from contextlib import suppress

import polars as pl

from eval_core.errors import InputError
from eval_core.readers.tables.draft import Draft

_PUNCTUATION = ",|;"
_QUOTED = r"""b?'(?:[^'\\]|\\.)*'|b?"(?:[^"\\]|\\.)*\""""
_KEYWORDS = r"(?:,\s*\w+=(?:[^()\[\]]|\([^()]*\))*)?"  # , dtype=int32
_INSIDE_BRACKETS = rf"(?:{_QUOTED}|[^\[\]])*"
_BRACKETED = rf"(?s)^\[({_INSIDE_BRACKETS})\]$"
# How programs print a list and its items, each with what replaces it.
_PRINTED_FORMS = {
    rf"(?s)^[\w.]+\((\[.*\]){_KEYWORDS}\)$": "${1}",  # tensor([1, 4]), array([1, 4], dtype=int32)
    rf"\b(?:np\.\w+|tensor)\(({_QUOTED}|[^(),\[\]]*){_KEYWORDS}\)": "${1}",  # np.int64(1), tensor(1)
    rf"(?s)^\w*\(((?:{_QUOTED}|[^()])*,(?:{_QUOTED}|[^()])*)\)$": "[${1}]",  # (1, 4), WrappedArray(1, 4)
}
_OTHER_FORMAT = "Save the lists as Parquet or JSON Lines"


def is_bracketed(cell: pl.Expr) -> pl.Expr:
    """Return whether a cell of text is a list in brackets, as Python, NumPy or JSON would print it."""
    return _without_printed_forms(cell.str.strip_chars()).str.contains(_BRACKETED)


def has_list_marks(draft: Draft, column: str) -> bool:
    """Return whether some cell holds an opening bracket or a separator."""
    return draft.has_row(pl.col(column).str.strip_chars().str.contains(rf"^\[|\(\[|[\s{_PUNCTUATION}]"))


def parsed_lists(draft: Draft, column: str, name: str, separator: str | None) -> pl.Expr:
    """Return a column of text as lists of text. `name` is the input's own for the column."""
    text = pl.col(column).str.strip_chars()
    has_syntax, has_escapes = draft.measure(
        text.str.contains(r"""[\[\](){'"]""").any(), text.str.contains("\\", literal=True).any()
    )
    if not has_syntax:
        return _split(text, separator or _only_separator(draft, text, name))
    text = _without_printed_forms(text)
    _refuse_malformed(draft, column, text, has_separator=separator is not None)
    in_brackets = text.str.contains(_BRACKETED)
    inside = text.str.replace(_BRACKETED, "${1}").str.strip_chars()
    has_brackets = draft.has_row(in_brackets)
    if separator is None:
        unquoted = inside.str.replace_all(rf"(^|[{_PUNCTUATION}\s])(?:{_QUOTED})", "${1}x")
        # Between brackets a comma always separates, whatever else the items hold.
        has_commas = draft.has_row(in_brackets & unquoted.str.contains(",", literal=True))
        separator = "," if has_commas else _only_separator(draft, unquoted, name)
    pieces = _split_outside_quotes(inside, separator)
    if has_brackets:  # NumPy prints the float 11.0 as 11.
        pieces = pieces.list.eval(pl.element().str.replace(r"^(-?\d+)\.$", "${1}"))
    return _unquoted(draft, pieces, has_escapes=has_escapes)


def _without_printed_forms(text: pl.Expr) -> pl.Expr:
    for printed, replacement in _PRINTED_FORMS.items():
        text = text.str.replace_all(printed, replacement)
    return text


def _refuse_malformed(draft: Draft, column: str, text: pl.Expr, *, has_separator: bool) -> None:
    faults = {
        r"^([\w.]*\(?\[\s*[\[({]|\{|\(\s*[\[({])": "is nested data written as text",
        rf"""^\[(?:{_QUOTED}|[^'"])*\s\.\.\.[\s,]""": "was cut short with '...' when it was printed",
    }
    for pattern, fault in faults.items():
        draft.refuse_any(text.str.contains(f"(?s){pattern}"), column, f"this list {fault}. {_OTHER_FORMAT}.")
    is_unbalanced = text.str.count_matches("[", literal=True) != text.str.count_matches("]", literal=True)
    # With a declared separator, "[New] Hat|Coat" is two items.
    is_doubtful = is_unbalanced if has_separator else is_unbalanced | text.str.contains(r"^[\w.]*\(\[|^\[")
    draft.refuse_any(
        is_doubtful & ~text.str.contains(_BRACKETED),
        column,
        lambda cell: (
            f"the brackets in {cell[:80]!r} do not enclose one whole list. {_OTHER_FORMAT}, or set "
            "`list_separator` if they belong to an id."
        ),
    )


def _only_separator(draft: Draft, text: pl.Expr, name: str) -> str:
    """Return the one punctuation mark that the lists hold, or else a space."""
    is_found = draft.measure(*(text.str.contains(mark, literal=True).any() for mark in _PUNCTUATION))
    marks = [mark for mark, found in zip(_PUNCTUATION, is_found, strict=True) if found]
    if not marks:
        return " "
    # A cell with spaces and no mark is either one title, or a list that a stray mark elsewhere must not merge.
    if draft.has_row(text.str.contains(r"\s") & ~text.str.contains(marks[0], literal=True)):
        marks.append(" ")
    if len(marks) > 1:
        choices = " or ".join(f'list_separator = "{mark}"' for mark in marks[:2])
        raise InputError(
            f"{draft.raw.name}: the lists in '{name}' hold both '{marks[0]}' and '{marks[1]}'. "
            f"Say which separates items, with {choices}."
        )
    return marks[0]


def _split(text: pl.Expr, separator: str) -> pl.Expr:
    if separator == " ":
        return text.str.extract_all(r"\S+")
    text = text.str.strip_suffix(separator)
    pieces = text.str.split(separator).list.eval(pl.element().str.strip_chars())
    return pl.when(text != "").then(pieces)


def _split_outside_quotes(text: pl.Expr, separator: str) -> pl.Expr:
    if separator == " ":
        return text.str.extract_all(rf"(?:{_QUOTED})(?:\s|$)|\S+").list.eval(pl.element().str.strip_chars())
    piece = rf"(?s)\s*(?:(?:{_QUOTED})\s*|.*?){pl.escape_regex(separator)}"
    text = text.str.strip_suffix(separator)
    pieces = (text + separator).str.extract_all(piece)
    return pl.when(text != "").then(
        pieces.list.eval(pl.element().str.strip_suffix(separator).str.strip_chars())
    )


def _unquoted(draft: Draft, pieces: pl.Expr, *, has_escapes: bool) -> pl.Expr:
    piece = pl.element()
    is_quoted = piece.str.contains(rf"(?s)^(?:{_QUOTED})$")
    unquoted = pl.when(is_quoted).then(piece.str.replace(r"(?s)^b?.(.*).$", "${1}")).otherwise(piece)
    if has_escapes:
        escaped = pieces.list.filter(is_quoted & piece.str.contains("\\", literal=True))
        literals = draft.rows.select(escaped.explode().drop_nulls().unique()).collect().to_series()
        unescaped = {literal: _unescaped(literal) for literal in literals}
        unquoted = piece.replace_strict(unescaped, default=unquoted)
    return pieces.list.eval(unquoted)


def _unescaped(literal: str) -> str:
    """Return the text of a string that JSON or Python has written with backslashes."""
    with suppress(ValueError):
        return str(json.loads(literal))
    with suppress(ValueError, SyntaxError):
        text = ast.literal_eval(literal)
        return text.decode() if isinstance(text, bytes) else str(text)
    return literal.removeprefix("b")[1:-1]
