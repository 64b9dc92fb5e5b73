"""Dates as users give them."""

import datetime as dt

from eval_core.errors import InputError


def as_date(given: dt.date | str) -> dt.date:
    """Return a date for a date or its ISO text."""
    try:
        return dt.date.fromisoformat(str(given))
    except ValueError:
        raise InputError(f"'{given}' is no date. Write it as YYYY-MM-DD.") from None


def microseconds(moment: dt.datetime) -> int:
    """Return a time in UTC, which has no zone, as microseconds since 1970."""
    return (moment.replace(tzinfo=dt.UTC) - dt.datetime.fromtimestamp(0, dt.UTC)) // dt.timedelta(
        microseconds=1
    )
