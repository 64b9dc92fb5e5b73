"""Dates as users give them."""

import datetime as dt

from eval_core.errors import InputError


def as_date(given: dt.date | str) -> dt.date:
    """Return a date for a date or its ISO text."""
    try:
        return dt.date.fromisoformat(str(given))
    except ValueError:
        raise InputError(f"'{given}' is no date. Write it as YYYY-MM-DD.") from None
