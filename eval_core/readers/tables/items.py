"""Item titles and attributes, from a file of items or from the log itself."""

from collections.abc import Sequence

import polars as pl

from eval_core.errors import InputError, suggestion
from eval_core.readers.tables.table import Table


def item_rows(table: Table, attributes: Sequence[str] | None = None) -> pl.DataFrame:
    """Return a row per item: `item`, any `title`, and the named attributes or else all of them.

    Where an item has many rows, as in a log, each column gets its commonest value; the smallest wins a tie.
    """
    present = [name for name in table.rows.collect_schema() if name not in ("item", "title")]
    for name in attributes or ():
        if name not in present:
            raise InputError(
                f"{table.name}: no column '{name}' for an attribute. {suggestion(name, present)}"
            )
    titles = ["title"] if "title" in table.names else []
    rows = table.rows.drop_nulls("item")
    items = rows.select("item").unique().sort("item").collect(engine="streaming")
    for name in [*titles, *(present if attributes is None else attributes)]:
        counts = rows.drop_nulls(name).group_by("item", name).agg(pl.len().alias("nightrank.rows"))
        commonest = counts.sort("nightrank.rows", name, descending=[True, False]).unique("item", keep="first")
        values = commonest.select("item", name).collect(engine="streaming")
        items = items.join(values, on="item", how="left", maintain_order="left")
    return items
