"""Find unused columns that hold labels, and so may be the grade of a truth or the value of a log."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise

from eval_core.common.spelling import normalised_name
from eval_core.errors import InputError
from eval_core.readers.column_names import NAMES_WITHOUT_VALUES, is_index_name, setting, usual_names

Cells = Sequence[str | None]

HEAD_ROWS = 1_000
DISTINCT_CELLS = 10  # enough to tell flags from other values
TRUTH_VALUES = {"true": "1", "false": "0", "yes": "1", "no": "0", "t": "1", "f": "0"}
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+(e[-+]?\d+)?")
_FLAG = re.compile(r"(-1|0|1)([.,]0+)?|true|false|yes|no|t|f|")
_NOTHING = ("0", "0.0", "false", "no", "f")
_FIRST_COLUMN = re.compile(r"column1|c?0")
_ROWS_OF_AN_INDEX = 20  # fewer may rise by chance
_UNNAMED = re.compile(r"(column|unnamed|c|v)?\d+")
_FIRST_TIME = 10**7  # below 19700101, and any time in epoch seconds


def unused_columns(columns: Iterable[str], names: Mapping[str, str]) -> list[str]:
    """Return the columns that have no role, except those named as ids, times, ranks or an index."""
    others = [name for name in columns if name not in names.values()]
    return [
        name
        for name in others
        if normalised_name(name) not in NAMES_WITHOUT_VALUES and not is_index_name(name)
    ]


def possible_grades(head: Mapping[str, Cells], distinct: Callable[[str], Cells]) -> dict[str, str]:
    """Return the columns that hold flags, or numbers under a label's name or under none, with what each holds.

    `head` has the first cells of the unused columns, as text. `distinct` returns a few of a whole column's
    distinct cells.
    """
    found = {}
    for column, cells in head.items():
        is_label = is_label_name(column)
        is_unnamed = _UNNAMED.fullmatch(normalised_name(column)) is not None
        if not (is_label or are_flags(cells) or (is_unnamed and are_amounts(column, cells))):
            continue
        values = _tidied(distinct(column))
        if is_label:  # its cells may be lists, such as "1 0 0"
            values = {piece for value in values for piece in re.split(r"[\s|;]+|, ", value.strip("[]"))}
        # One value throughout tells no rows apart, but a label of 0 would make them all negatives.
        if len(values) == 1 and (not is_label or values.isdisjoint(_NOTHING)):
            continue
        if are_flags(values):
            found[column] = " and ".join(sorted(value or "nothing" for value in values))
        elif (is_label or is_unnamed) and any(_NUMBER.match(value) for value in values):
            found[column] = "numbers"
    return found


def refuse_possible_grades(input_name: str, role: str, found: Mapping[str, str]) -> None:
    """Raise if `possible_grades` found a column."""
    if not found:
        return
    first, *others = found
    also = "".join(f", and so may '{other}'" for other in others)
    settings = " or ".join(setting(role, column) for column in found)
    raise InputError(
        f"{input_name}: column '{first}' holds {found[first]}, so it may be the {role}{also}. Without a {role}, "
        f"every row counts the same. Choose {settings} to use the column, or {setting(role, '')} to count every "
        "row."
    )


def is_label_name(column: str) -> bool:
    return normalised_name(column).removesuffix("s") in usual_names("label")


def are_flags(cells: Iterable[str | None]) -> bool:
    return all(_FLAG.fullmatch(cell) for cell in _tidied(cells))


def are_amounts(column: str, cells: Cells) -> bool:
    """Return whether the cells are numbers other than times and row numbers."""
    tidied = [(cell or "").strip().lower() for cell in cells]
    texts = [text for text in tidied if text not in ("", "na", "nan", "null")]
    if not texts or not all(_NUMBER.fullmatch(text) for text in texts):
        return False
    numbers = [float(text.replace(",", ".")) for text in texts]
    # A filtered frame's index has gaps.
    may_be_index = _FIRST_COLUMN.fullmatch(normalised_name(column)) or len(numbers) >= _ROWS_OF_AN_INDEX
    are_row_numbers = may_be_index and all(
        before < number and number.is_integer() for before, number in pairwise(numbers)
    )
    return not are_row_numbers and min(numbers) < _FIRST_TIME


def _tidied(cells: Iterable[str | None]) -> set[str]:
    return {(cell or "").strip().lower().replace("nan", "") for cell in cells}
