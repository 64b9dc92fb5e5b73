"""Columns that have no role but would change the result. Each stops the work until it is named or waived."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise

from eval_core.common.spelling import plain
from eval_core.errors import InputError
from eval_core.readers.names import NAMES_WITHOUT_VALUES, is_index_name, usual_names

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
    return [name for name in others if plain(name) not in NAMES_WITHOUT_VALUES and not is_index_name(name)]


def possible_grades(head: Mapping[str, Cells], distinct: Callable[[str], Cells]) -> dict[str, str]:
    """Return the columns that hold flags, or numbers under a label's name or under none, with what each holds.

    `head` has the first cells of the unused columns, as text. `distinct` returns a few of a whole column's
    distinct cells, ten being enough.
    """
    found = {}
    for column, cells in head.items():
        is_label = is_label_name(column)
        if not (
            is_label or are_flags(cells) or (_UNNAMED.fullmatch(plain(column)) and are_amounts(column, cells))
        ):
            continue
        values = _tidied(distinct(column))
        if is_label:  # its cells may be lists, such as "1 0 0"
            values = {piece for value in values for piece in re.split(r"[\s|;]+|, ", value.strip("[]"))}
        if len(values) == 1 and (not is_label or values.isdisjoint(_NOTHING)):
            continue
        if are_flags(values):
            found[column] = " and ".join(sorted(value or "nothing" for value in values))
        elif (is_label or _UNNAMED.fullmatch(plain(column))) and any(
            _NUMBER.match(value) for value in values
        ):
            found[column] = "numbers"
    return found


def refuse_possible_grades(source: str, role: str, found: Mapping[str, str]) -> None:
    for column, holds in found.items():
        others = "".join(f", and so may '{other}'" for other in found if other != column)
        raise InputError(
            f"{source}: column '{column}' holds {holds}, so it may be the {role}{others}. Without one, every "
            f"row counts alike. Use it with {setting(role, '...' if others else column)}, or do without with "
            f"{setting(role, '')}."
        )


def two_columns(input_name: str, role: str, taken: str, rival: str) -> InputError:
    return InputError(
        f"{input_name}: both '{taken}' and '{rival}' could be the {role}, and they disagree. "
        f"Choose one with {setting(role, rival)} or {setting(role, taken)}."
    )


def is_label_name(column: str) -> bool:
    return plain(column).removesuffix("s") in usual_names("label")


def are_flags(cells: Iterable[str | None]) -> bool:
    return all(_FLAG.fullmatch(cell) for cell in _tidied(cells))


def are_amounts(column: str, cells: Cells) -> bool:
    """Return whether the cells are numbers other than times and row numbers."""
    texts = [
        text for cell in cells if (text := (cell or "").strip().lower()) not in ("", "na", "nan", "null")
    ]
    if not texts or not all(_NUMBER.fullmatch(text) for text in texts):
        return False
    numbers = [float(text.replace(",", ".")) for text in texts]
    # A filtered frame's index has gaps.
    may_be_index = _FIRST_COLUMN.fullmatch(plain(column)) or len(numbers) >= _ROWS_OF_AN_INDEX
    are_row_numbers = may_be_index and all(a < b and b.is_integer() for a, b in pairwise(numbers))
    return not are_row_numbers and min(numbers) < _FIRST_TIME


def setting(role: str, column: str) -> str:
    """Return the setting that gives a role its column.

    >>> setting("grade", "column3"), setting("grade", "")
    ('columns = { grade = 3 }', 'columns = { grade = "" }')
    """
    position = re.fullmatch(r"column(\d+)", column)
    return f"columns = {{ {role} = {position[1]} }}" if position else f'columns = {{ {role} = "{column}" }}'


def _tidied(cells: Iterable[str | None]) -> set[str]:
    return {(cell or "").strip().lower().replace("nan", "") for cell in cells}
