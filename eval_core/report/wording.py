"""Numbers and lists as the page writes them."""

import datetime as dt
from collections.abc import Sequence

_NOTHING = "–"
ROUNDING = 1e-12  # anything smaller comes from the order of a sum


def figure(value: float | None, signed: bool = False) -> str:
    """Four decimals, or more if that would show a value as 0.

    >>> figure(0.37661), figure(-0.00002, signed=True), figure(1365.22), figure(-1e-17, signed=True)
    ('0.3766', '−0.00002', '1,365.2', '0.0000')
    """
    if value is None:
        return _NOTHING
    if abs(value) < ROUNDING:
        return "0.0000"
    decimals = 1 if abs(value) >= 100 else next(places for places in range(4, 14) if round(value, places))
    return format(value, f"{'+' * signed},.{decimals}f").replace("-", "−")


def shift(difference: float) -> str:
    """For a column of differences, where one that rounds to nothing is nothing.

    >>> shift(0.0123), shift(-0.00002)
    ('+0.0123', '0.0000')
    """
    return figure(round(difference, 4), signed=True)


def percent(share: float | None, signed: bool = False) -> str:
    """
    >>> percent(0.0284, signed=True), percent(6.04), percent(0.0002)
    ('+2.8%', '604%', '<0.1%')
    """
    if share is None:
        return _NOTHING
    if not signed and 0 < share < 0.0005:
        return "<0.1%"
    return format(share, f"{'+' * signed}z,.{int(abs(share) < 1)}%").replace("-", "−")


def span(low: float | None, high: float | None, signed: bool = False) -> str:
    return _NOTHING if low is None else f"{figure(low, signed)} to {figure(high, signed)}"


def moment(when: dt.datetime) -> str:
    return f"{when:%Y-%m-%d %H:%M}".removesuffix(" 00:00")


def listed(names: Sequence[str], most: int = 3) -> str:
    """
    >>> listed(["a"]), listed(["a", "b", "c"]), listed(["a", "b", "c", "d"])
    ('a', 'a, b and c', 'a, b and 2 others')
    """
    *first, last = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} others"]
    return f"{', '.join(first)} and {last}" if first else last
