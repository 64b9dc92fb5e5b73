"""Numbers and lists as the page's sentences write them."""

from collections.abc import Sequence


def figure(value: float) -> str:
    """Return four decimals, or more if that would show a value as 0.

    >>> figure(0.37661), figure(0.00002), figure(1e-17)
    ('0.3766', '0.00002', '0.0000')
    """
    return f"{value:z,.{next((places for places in range(4, 13) if round(value, places)), 4)}f}"


def listed(names: Sequence[str], most: int = 3) -> str:
    """
    >>> listed(["a"]), listed(["a", "b", "c"]), listed(["a", "b", "c", "d"])
    ('a', 'a, b and c', 'a, b and 2 others')
    """
    *first, last = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1} others"]
    return f"{', '.join(first)} and {last}" if first else last
