"""Names and tables as text."""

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


def listed(names: Sequence[str], most: int | None = 3) -> str:
    """Join names with commas and "and". Beyond `most`, the last ones are only counted.

    >>> listed(["a"]), listed(["a", "b", "c"]), listed(["a", "b", "c", "d"])
    ('a', 'a, b and c', 'a, b and 2 others')
    """
    if most is not None and len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def with_others(sentence: str, others: Sequence[str]) -> str:
    """Return a sentence about one model, and name the others that have a finding of the same kind.

    >>> with_others("a has no list.", ["b", "c"])
    'a has no list. The same goes for b and c.'
    """
    return f"{sentence} The same goes for {listed(others, most=None)}." if others else sentence
