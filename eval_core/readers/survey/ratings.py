"""Guess which column is a rating. A wrong guess makes most events irrelevant, so in doubt none is taken."""

from collections.abc import Collection

from eval_core.readers.column_names import trust_in_name
from eval_core.readers.logs import possible_values
from eval_core.readers.possible_grades import is_label_name
from eval_core.readers.survey.guesses import Guess, Option
from eval_core.readers.survey.sample import Column, Sample

_TOP_OF_A_SCALE = 10


def guess_value(sample: Sample, taken: Collection[str], item: str, *, has_events: bool) -> Guess:
    """Take a column that is named or scaled as a rating, and offer the others that could be one."""
    free = [name for name in sample.types if name not in taken]
    possible = [name for name in free if name in sample.columns and trust_in_name(name, "value")]
    has_usual_name = any(trust_in_name(name, "value") for name in free)
    if has_events and not has_usual_name:
        return Guess()
    if not has_events:
        possible += [name for name in unused_values(sample, taken) if name not in possible]

    numeric = [sample.columns[name] for name in possible if _reads_as_numbers(sample, name)]
    ratings = [column for column in numeric if _is_rating(sample, column, item)]
    others = [
        Option(column.name, _effect_as_value(column))
        for column in numeric
        if column not in ratings[:1] and _could_be_grades(column)
    ]
    no_value = Option("", "no rating: every row counts")
    if ratings and trust_in_name(ratings[0].name, "value"):
        return Guess(Option(ratings[0].name), others)
    if ratings:
        chosen = Option(ratings[0].name, _effect_as_value(ratings[0]))
        return Guess(chosen, [no_value, *others], "this column should say how much a user liked the item.")
    if others:
        return Guess(no_value, others, "another column may say how much a user liked the item.")
    # Without this, a flag in any file of the log would stop the load.
    return Guess(no_value) if free else Guess()


def unused_values(sample: Sample, taken: Collection[str]) -> list[str]:
    """Return the columns at which the reader would stop, as they may say which events count."""
    roles = {name: name for name in taken}
    return [name for name in possible_values(sample.scan, roles, None) if name in sample.columns]


def _reads_as_numbers(sample: Sample, name: str) -> bool:
    return sample.columns[name].is_numeric or sample.types[name] == "BOOLEAN"


def _is_rating(sample: Sample, column: Column, item: str) -> bool:
    if not column.is_mostly_filled and column.distinct > 1:
        return False
    if is_label_name(column.name):
        # An item's average rating is not this user's. A label of 0 and 1 may well follow the item.
        return column.distinct <= 2 or not sample.describes(column.name, item)
    if sample.has_header or column.lowest is None or column.highest is None:
        return False
    is_scale = column.lowest >= 0 and 1 < column.highest <= _TOP_OF_A_SCALE
    return is_scale and column.zeros < column.filled / 10


def _could_be_grades(column: Column) -> bool:
    is_row_number = column.distinct == column.rows > 2 and not column.fractions
    return not is_row_number and (column.lowest or 0) >= 0


def _effect_as_value(column: Column) -> str:
    if column.lowest is None:
        return "only the rows where it is true count"
    positive_share = (column.filled - column.zeros) / column.rows
    return f"from {column.lowest:g} to {column.highest:g}; only values above 0 count ({positive_share:.1%} of the rows)"
