"""Names of columns, however they are spelled."""

import re
from collections.abc import Sequence
from functools import lru_cache


@lru_cache(maxsize=4096)
def normalised_name(name: str) -> str:
    """Return a name without its case, padding, punctuation or RecBole type.

    >>> normalised_name(" USER_ID "), normalised_name("user_id:token")
    ('userid', 'userid')
    """
    return re.sub(r":(token|float)(_seq)?\s*$|[\W_]", "", name.lower())


def mentions(sql: str | None, column: str) -> bool:
    """Return whether a condition in SQL holds the column's name as a whole word, in any case.

    >>> mentions("Quantity > 0", "quantity"), mentions("in_stock", "stock")
    (True, False)
    """
    return re.search(rf"(?i)(?<!\w){re.escape(column)}(?!\w)", sql or "") is not None


def mapped_column(columns: Sequence[str], wanted: str | int) -> str | None:
    """Return the column that a setting names, by its position from 1 or in any spelling."""
    if isinstance(wanted, int):
        return columns[wanted - 1] if 1 <= wanted <= len(columns) else None
    if wanted in columns:
        return wanted
    return next((column for column in columns if normalised_name(column) == normalised_name(wanted)), None)
