"""A column of a catalogue that could say where or when its rows apply."""

import polars as pl

from eval_core.errors import InputError
from eval_core.readers.column_names import is_index_name, usual_columns
from eval_core.readers.tables.columns import is_scalar
from eval_core.readers.tables.draft import Draft, unused


def refuse_several_catalogues(draft: Draft) -> None:
    """Raise if items have several rows that differ, as with a row for each country or day."""
    if usual_columns(list(draft.unused_names), "user"):  # Interactions name each item many times.
        return
    rows, items = draft.measure(pl.len(), pl.col("item").n_unique())
    for name in draft.unused_names if rows > items else ():
        dtype = draft.dtype(unused(name))
        if is_index_name(name) or not (is_scalar(dtype) or dtype.is_temporal()):
            continue
        by_item = draft.untraced.group_by("item").agg(values=pl.col(unused(name)).n_unique())
        varying = by_item.filter(pl.col("values") > 1).sort("item").head(1).collect()
        if len(varying):
            item, values = varying.row(0)
            raise InputError(
                f"{draft.raw.name}: the item '{item}' has rows for {values:,} values of '{name}', but a "
                "catalogue is the same for every user and time. If that column says where or when an item may be "
                "shown, give the table as [eligibility], or as `eligibility=` in Python. To keep one value's "
                f'rows, set `where`. To ignore the column, set unused = ["{name}"].'
            )
