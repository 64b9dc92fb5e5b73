"""Scored rows: tables that hold a label and a score for each impression, and so are their own relevance."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from eval_core.common.arrays import ranges
from eval_core.common.ids import id_runs
from eval_core.errors import InputError
from eval_core.readers.tables.layouts import KEYS
from eval_core.readers.tables.table import Table


def with_common_items(tables: Sequence[Table]) -> list[Table]:
    """Return the tables in memory, each with an item that names the same impression in all of them.

    Without items of its own, a row is known by its label and its number within its request.
    """
    frames = [table.collect() for table in tables]
    if not all("item" in frame.columns for frame in frames):
        frames = [frame.drop("item", strict=False) for frame in frames]
    are_row_for_row = all(_labels(frame).equals(_labels(frames[0])) for frame in frames[1:])
    if not are_row_for_row:
        for table, frame in zip(tables[1:], frames[1:], strict=True):
            _refuse_other_labels(tables[0], frames[0], table.name, frame)
    if "item" not in frames[0].columns:
        number_rows = _number_in_request if are_row_for_row else _number_by_label
        frames = [frame.with_columns(item=number_rows(frame)) for frame in frames]
    return [table.with_frame(frame) for table, frame in zip(tables, frames, strict=True)]


def with_repeats_apart(table: Table) -> Table:
    """Give each further impression of an item within a request an id of its own, so that none is merged."""
    frame = table.collect()
    copy_number = pl.col("grade").rank("ordinal").over(*_keys(frame), "item")
    item = pl.col("item").cast(pl.String)
    apart = pl.when(copy_number == 1).then(item).otherwise(pl.format("{} (impression {})", item, copy_number))
    return table.with_frame(frame.with_columns(item=apart))


def scores_of(table: Table) -> Table:
    """Return the table as a model's lists, without its labels."""
    # `drop` would copy the other columns.
    frame = pl.DataFrame([column for column in table.collect() if column.name != "grade"])
    return Table(table.name, frame.lazy(), frame, table.place, table.names)


def _keys(frame: pl.DataFrame) -> list[str]:
    return [role for role in KEYS if role in frame.columns]


def _labels(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.drop("rank", "score", strict=False)


def _number_in_request(frame: pl.DataFrame) -> pl.Series | pl.Expr:
    keys = _keys(frame)
    heads, lengths = id_runs(frame[keys[-1]])
    if heads.n_unique() == len(heads):  # each request's rows are together, as they nearly always are
        return pl.Series(ranges(0, lengths, np.int32))
    return pl.int_range(pl.len(), dtype=pl.Int32).over(keys)


def _number_by_label(frame: pl.DataFrame) -> pl.Series | pl.Expr:
    return pl.col("grade").rank("ordinal").over(_keys(frame))


def _refuse_other_labels(first_table: Table, first: pl.DataFrame, name: str, frame: pl.DataFrame) -> None:
    """Raise unless two tables have the same requests, and in each the same items and labels, in any order."""
    first_name = first_table.name
    remedy = (
        f"Score the same rows with each model. To use {first_name} only as the truth, read it with columns = {{ "
        f'grade = "{first_table.names["grade"]}", score = "" }}.'
    )
    if _keys(frame) != _keys(first):
        raise InputError(f"{first_name}: it identifies requests by other columns than {name} does. {remedy}")
    columns = _labels(first).columns
    types = dict.fromkeys(columns, pl.String) | {"grade": pl.Float64}
    signed = [
        rows.select(pl.col(column).cast(dtype) for column, dtype in types.items()).with_columns(sign=sign)
        for rows, sign in ((first, 1), (frame, -1))
    ]
    unmatched = pl.concat(signed).group_by(columns).agg(pl.col("sign").sum()).filter(pl.col("sign") != 0)
    if unmatched.is_empty():
        return
    row = unmatched.sort(columns).row(0, named=True)
    item = f"the item '{row['item']}' and " if "item" in row else ""
    raise InputError(
        f"{first_name}: its requests or labels differ from those of {name}, so the two cannot be compared. In the "
        f"request '{row[_keys(first)[-1]]}', {first_name if row['sign'] > 0 else name} has more rows with "
        f"{item}the label {row['grade']}. {remedy}"
    )
