"""Refuse lists that would blend several models, dates or users into a list that nobody served."""

import re
from collections.abc import Collection, Mapping

import polars as pl

from eval_core.common.spelling import plain
from eval_core.errors import InputError
from eval_core.readers.names import missing_column, usual_names
from eval_core.readers.tables.kinds import KEYS
from eval_core.readers.tables.raw import RawTable
from eval_core.readers.unused import setting

_MODELS = "model modelname modelid modelversion algorithm algo recommender variant experiment runtag runid"
_DATES = "date dt ds day rundate snapshotdate asof asofdate cutoff predictiondate recdate batchdate"
MODEL_OR_DATE_NAMES = frozenset(f"{_MODELS} {_DATES}".split())


def refuse_mixture(source: RawTable, names: Mapping[str, str], declared: Collection[str]) -> None:
    """Raise unless the rows are one model's output for one date, with a key for each list."""
    for column in source.schema:
        if plain(column) in MODEL_OR_DATE_NAMES and column in source.fields and column not in names.values():
            _refuse_several_values(source, column)
    # A date in a key=value folder is a column, and was checked above.
    dates = {tuple(re.findall(r"(?<![=\d])\d{4}-\d\d-\d\d", part.name)) for part in source.parts}
    if len(dates) > 1:
        raise InputError(f"{source.name}: the files are named for several dates. Name those of one date.")
    if set(KEYS) & set(names):
        return
    if not _is_one_list(source, names):
        raise missing_column(source.name, list(source.fields), "user")
    if "user" not in declared and (key := _possible_key(source, names)):
        raise InputError(
            f"{source.name} has no user column, unless that is '{key}'. Name it with {setting('user', key)}, "
            f"or say that this is one list for everyone with {setting('user', '')}."
        )


def _possible_key(source: RawTable, names: Mapping[str, str]) -> str | None:
    """Return an unused column that could tell lists apart."""
    unused = (
        column
        for column, dtype in source.schema.items()
        if column in source.fields and column not in names.values() and not dtype.is_float()
        if plain(column) not in usual_names("title", "attribute")
    )
    return next(
        (own for own in unused if source.kept.select(pl.col(own).n_unique() > 1).collect().item()), None
    )


def _refuse_several_values(source: RawTable, column: str) -> None:
    values = source.kept.select(column).unique().drop_nulls().collect(engine="streaming").to_series()
    if len(values) > 1:
        first, second = values.sort().head(2)
        raise InputError(
            f"{source.name}: column '{column}' has {len(values)} values, such as {first} and {second}, so "
            f"this mixes several models or dates. Choose one, as in where = \"{column} = '{first}'\"."
        )


def _is_one_list(source: RawTable, names: Mapping[str, str]) -> bool:
    """Return whether rows without a key are one list. An item or a first place twice means a missed column."""
    rows, item = source.kept, pl.col(names["item"])
    if len(names) == 1 or rows.collect_schema()[names["item"]].is_nested():
        return bool(rows.select(pl.len() <= 1).collect().item())
    repeats = item.is_duplicated().any()
    if "rank" in names and len(source.fields) > len(names):
        rank = pl.col(names["rank"])
        repeats |= (rank == rank.first()).sum() > 1
    return not rows.select(repeats).collect().item()
