"""One output is one model on one date. Rows of several would blend into a list that nobody served."""

import re

import polars as pl

from eval_core.errors import InputError
from eval_core.readers.names import plain
from eval_core.readers.tables.raw import Source

_MODELS = "model modelname modelid modelversion algorithm algo recommender variant experiment runtag runid"
_DATES = "date dt ds day rundate snapshotdate asof asofdate cutoff predictiondate recdate batchdate"
_TELLING = frozenset(f"{_MODELS} {_DATES}".split())


def telling_columns(columns: list[str]) -> list[str]:
    """The columns that name a model or a date."""
    return [column for column in columns if plain(column) in _TELLING]


def refuse_mixture(source: Source, kept: pl.LazyFrame, columns: list[str]) -> None:
    for column in columns:
        values = kept.select(pl.col(column).unique()).drop_nulls().collect(engine="streaming").to_series()
        if len(values) > 1:
            first, second = values.sort().head(2)
            raise InputError(
                f"{source.name}: column '{column}' has {len(values)} values, such as {first} and {second}, so "
                f"this mixes several models or dates. Choose one, as in where = \"{column} = '{first}'\"."
            )
    # A date in a key=value folder is a column, and was judged above.
    dates = {tuple(re.findall(r"(?<![=\d])\d{4}-\d\d-\d\d", part.name)) for part in source.parts}
    if len(dates) > 1:
        raise InputError(f"{source.name}: the files are named for several dates. Name those of one date.")
