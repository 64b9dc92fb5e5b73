"""How numbers are spelled in text. The patterns serve polars and DuckDB alike."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from eval_core.errors import InputError


class NotTimesError(InputError):
    """The numbers are too small to be times. They may be a sequence."""


@dataclass(frozen=True)
class Notation:
    """Numbers that match `form` lose their `grouping` marks, and a comma left over is the decimal mark."""

    form: str
    grouping: str


NOTATIONS = {
    ",": Notation(
        r"^[-+]?(\d*|[1-9]\d{0,2}([.' " "\u00a0\u202f" r"]\d{3})+)(,\d+)?([eE][-+]?\d+)?$",
        "[.' \u00a0\u202f]",
    ),
    ".": Notation(r"^[-+]?[1-9]\d{0,2}([,' " "\u00a0\u202f" r"]\d{3})+(\.\d+)?$", "[,' \u00a0\u202f]"),
}


def notation_of(cells: Iterable[str], decimal: str | None) -> Notation | None:
    """Return the notation that was given, or else the only one that some cell demands. 1,234 settles nothing.

    >>> notation_of(["1,234", "3,5"], None) is NOTATIONS[","], notation_of(["1,234"], None)
    (True, None)
    """
    if decimal:
        return NOTATIONS[decimal]
    fits = (
        [mark for mark in NOTATIONS if re.match(NOTATIONS[mark].form, cell)] for cell in cells if "," in cell
    )
    demanded = {marks[0] for marks in fits if len(marks) == 1}
    return NOTATIONS[demanded.pop()] if len(demanded) == 1 else None


def number_remedy(cell: str) -> str:
    return (
        'Set decimal = "," or decimal = "." to say which is the decimal mark.'
        if "," in cell
        else "Correct or remove it."
    )
