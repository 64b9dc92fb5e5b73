"""Values and changes as text, for sentences."""

LARGE_VALUE = 100  # From here on, one decimal is enough.
_LARGE_CHANGE = 10


def figure(value: float) -> str:
    """Return a value with four decimals, with more if it is tiny, or with one if it is large.

    >>> figure(0.37661), figure(0.000021), figure(1e-17), figure(12345.678)
    ('0.3766', '0.000021', '0.0000', '12,345.7')
    """
    if abs(value) >= LARGE_VALUE:
        return f"{value:,.1f}"
    showing_two_digits = (places for places in range(4, 13) if abs(value) * 10**places >= 9.5)
    return f"{value:z,.{next(showing_two_digits, 4)}f}"


def signed_percent(share: float) -> str:
    """Return a change as a percentage, with one decimal unless it is large.

    >>> signed_percent(0.168), signed_percent(-0.00001), signed_percent(68.93)
    ('+16.8%', '+0.0%', '+6,893%')
    """
    return f"{share:+z,.1%}" if abs(share) < _LARGE_CHANGE else f"{share:+,.0%}"


def percentage(part: int, whole: int) -> str:
    """Return a percentage that is never rounded to none or to all.

    >>> percentage(0, 5000), percentage(1, 5000), percentage(4999, 5000), percentage(5000, 5000)
    ('0.0%', 'under 0.1%', 'over 99.9%', '100.0%')
    """
    rounded = f"{part / whole:.1%}"
    if part in (0, whole):
        return rounded
    return {"0.0%": "under 0.1%", "100.0%": "over 99.9%"}.get(rounded, rounded)
