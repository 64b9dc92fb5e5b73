"""Dates as users give them."""

import datetime as dt
from zoneinfo import ZoneInfo

from eval_core.errors import InputError


def as_date(given: dt.date | str) -> dt.date:
    """Return a date for a date or its ISO text."""
    try:
        return dt.date.fromisoformat(str(given))
    except ValueError:
        raise InputError(f"'{given}' is not a date. Write it as YYYY-MM-DD.") from None


def zone_name(name: str) -> str:
    """Return the name of a time zone, or raise a `ValueError` for a setting's validator."""
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f"'{name}' is not a time zone. Use a name such as UTC or Europe/Berlin.") from None


def microseconds(moment: dt.datetime) -> int:
    """Return a time in UTC, which has no zone, as microseconds since 1970."""
    since_1970 = moment.replace(tzinfo=dt.UTC) - dt.datetime.fromtimestamp(0, dt.UTC)
    return since_1970 // dt.timedelta(microseconds=1)
