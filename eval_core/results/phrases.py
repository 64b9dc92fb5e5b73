"""Numbers, lists and tables as text."""

from collections.abc import Sequence

import polars as pl

TABLE_FORMAT = pl.Config(
    tbl_rows=-1,
    tbl_cols=-1,
    tbl_hide_column_data_types=True,
    tbl_hide_dataframe_shape=True,
    float_precision=4,
    apply_on_context_enter=True,
)


def as_text(table: pl.DataFrame) -> str:
    """Return a whole table, with four decimals."""
    with TABLE_FORMAT:
        return str(table)


def counted(number: int, noun: str) -> str:
    """Return a number with its noun.

    >>> counted(1, "user"), counted(1200, "user")
    ('1 user', '1,200 users')
    """
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def figure(value: float) -> str:
    """Return four decimals, or more if that would show a value as 0.

    >>> figure(0.37661), figure(0.00002), figure(1e-17)
    ('0.3766', '0.00002', '0.0000')
    """
    enough_places = (places for places in range(4, 13) if round(value, places))
    return f"{value:z,.{next(enough_places, 4)}f}"


def listed(names: Sequence[str], most: int | None = 3) -> str:
    """Join names with commas and "and". Beyond `most`, the last ones are only counted.

    >>> listed(["a"]), listed(["a", "b", "c"]), listed(["a", "b", "c", "d"])
    ('a', 'a, b and c', 'a, b and 2 others')
    """
    if most is not None and len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last
