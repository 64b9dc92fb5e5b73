"""{start} and {end} in the query of a log."""

import datetime as dt
import re
from collections.abc import Callable

Bounds = dict[str, dt.date]  # by "start" and "end"

_BOUND = re.compile(r"\{(start|end)\}")
_TOKEN = re.compile(
    r"""
    (?P<typed_text> \b(?:date|timestamp\w*|time\s+zone) \s* '[^']*' )
    | (?P<quote>'?) \{ (?P<bound>start|end) \} (?P=quote) (?!')
    | '(?:[^']|'')*' | "[^"]*" | --[^\n]* | /\*.*?\*/
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)


def with_bounds(query: str, bounds: Bounds, parameter: Callable[[str], str]) -> tuple[str, list[str]]:
    """Return the query with `parameter(name)` for each bound, and the names of those parameters in order.

    No parameter can stand inside a text or a comment, so there the date is written out.

    >>> days = {"start": dt.date(2026, 3, 1), "end": dt.date(2026, 3, 2)}
    >>> with_bounds("ts >= '{start} 04:00' and ts < '{end}' and day >= date '{start}'", days, lambda _: "?")
    ("ts >= '2026-03-01 04:00' and ts < ? and day >= date '2026-03-01'", ['end'])
    """
    names = []

    def filled(token: re.Match[str]) -> str:
        if token["bound"] in bounds:
            names.append(token["bound"])
            return parameter(token["bound"])
        return _BOUND.sub(lambda bound: str(bounds.get(bound[1], bound[0])), token[0])

    return _TOKEN.sub(filled, query), names
