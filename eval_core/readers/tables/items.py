"""Item titles and attributes, from a file of items or from the log itself."""

from collections.abc import Sequence

import polars as pl

from eval_core.common.spelling import mapped_column
from eval_core.errors import InputError, suggestion
from eval_core.readers.tables.table import Table


def item_rows(table: Table, attributes: Sequence[str] | None = None, *, is_log: bool = False) -> pl.DataFrame:
    """Return a row per item: `item`, any `title`, and the named attributes or else all of them.

    In a log, each column gets the item's commonest value; the smallest wins a tie. Elsewhere its rows must agree.
    """
    present = [name for name in table.rows.collect_schema() if name not in ("item", "title")]
    for name in attributes or ():
        if mapped_column(present, name) is None:
            raise InputError(
                f"{table.name}: no column '{name}' for an attribute. {suggestion(name, present)}"
            )
    titles = ["title"] if "title" in table.names else []
    rows = table.rows.drop_nulls("item")
    items = rows.select("item").unique().sort("item").collect(engine="streaming")
    wanted = present if attributes is None else [mapped_column(present, own) or own for own in attributes]
    for name in [*titles, *wanted]:
        counts = rows.drop_nulls(name).group_by("item", name).agg(pl.len().alias("nightrank.rows"))
        if not is_log and name != "title":
            for item in counts.filter(pl.col("item").is_duplicated()).collect()["item"].sort().head(1):
                raise InputError(
                    f"{table.name}: the item '{item}' has several values of '{name}'. Keep one row for each item, "
                    "with a list in the cell where it has several."
                )
        commonest = counts.sort("nightrank.rows", name, descending=[True, False]).unique("item", keep="first")
        values = commonest.select("item", name).collect(engine="streaming")
        items = items.join(values, on="item", how="left", maintain_order="left")
    return items
