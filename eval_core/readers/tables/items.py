"""Item titles and attributes, from a file of items or from the log itself."""

from collections.abc import Sequence

import polars as pl

from eval_core.common.spelling import mapped_column
from eval_core.errors import InputError, suggestion
from eval_core.readers.tables.table import Table

_ROW_COUNT = "nightrank.rows"


def item_rows(table: Table, attributes: Sequence[str] | None = None, *, is_log: bool = False) -> pl.DataFrame:
    """Return a row per item: `item`, any `title`, and the named attributes or else all of them.

    In a log, each column gets the item's commonest value; the smallest wins a tie. Elsewhere its rows must agree.
    """
    present = [name for name in table.roles if name not in ("item", "title")]
    wanted = present if attributes is None else [_column_of(table, present, name) for name in attributes]
    titles = ["title"] if "title" in table.names else []
    items = table.rows.select("item").unique().sort("item").collect(engine="streaming")
    for name in [*titles, *wanted]:
        counts = table.rows.drop_nulls(name).group_by("item", name).agg(pl.len().alias(_ROW_COUNT))
        if not is_log and name != "title":
            _refuse_several_values(table, counts, name)
        commonest = counts.sort(_ROW_COUNT, name, descending=[True, False]).unique("item", keep="first")
        values = commonest.select("item", name).collect(engine="streaming")
        items = items.join(values, on="item", how="left", maintain_order="left")
    return items


def _column_of(table: Table, present: list[str], attribute: str) -> str:
    column = mapped_column(present, attribute)
    if column is None:
        raise InputError(
            f"{table.name}: there is no column for the attribute '{attribute}'. {suggestion(attribute, present)}"
        )
    return column


def _refuse_several_values(table: Table, counts: pl.LazyFrame, attribute: str) -> None:
    items = counts.filter(pl.col("item").is_duplicated()).collect()["item"].sort()
    if len(items):
        raise InputError(
            f"{table.name}: the item '{items[0]}' has several values of '{attribute}'. Keep one row for each "
            "item, and put several values in one cell as a list."
        )
