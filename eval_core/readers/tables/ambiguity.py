"""Refuse a table in which a column without a role would change the result if it had one."""

from collections.abc import Collection, Mapping

import polars as pl

from eval_core.common.spelling import plain
from eval_core.errors import InputError
from eval_core.readers.names import usual_names
from eval_core.readers.tables.draft import Draft
from eval_core.readers.tables.kinds import KEYS, Kind
from eval_core.readers.tables.raw import RawTable
from eval_core.readers.unused import (
    HEAD_ROWS,
    TRUTH_VALUES,
    Cells,
    are_amounts,
    are_flags,
    is_label_name,
    possible_grades,
    refuse_possible_grades,
    setting,
    unused_columns,
)

_TEXT = (pl.String, pl.Categorical, pl.Enum)
_PLAIN_GRADES = ("grade", "relevance", "rel")


def refuse_ambiguous(
    source: RawTable, kind: Kind, names: Mapping[str, str], declared: Collection[str]
) -> None:
    """Raise unless the grade and the order have one reading. The user chose or waived the `declared` roles."""
    others = unused_columns(source.fields, names)
    unused = [name for name in others if _is_flat(source, name)]
    if others and kind == "relevance" and "grade" not in (*names, *declared):
        _refuse_unused_grade(source, others)
    elif unused and "grade" in names and "grade" not in declared:
        _refuse_other_grade(source, names["grade"], unused)
    if kind not in ("lists", "scored") or "score" not in names or {"rank", "score"} & set(declared):
        return
    if not _is_flat(source, names["score"]):
        return
    if "rank" in names:
        _refuse_rank_against_score(source, kind, names)
    elif unused:
        _refuse_other_score(source, names, unused)


def refuse_unsorted_lists(draft: Draft, origin: pl.Expr, column: str) -> None:
    """Raise if the scores rise within a list that was given in one cell. `origin` tells the lists apart."""
    score = _number(draft.rows, "score")
    draft.refuse_any(
        (score > score.shift()) & (origin == origin.shift()),
        "score",
        lambda _: (
            f"the list is not sorted by '{column}'. Order by those scores with {setting('score', column)}, "
            f"or keep the list's order with {setting('score', '')}."
        ),
    )


def splitting_session(source: RawTable, names: Mapping[str, str]) -> str | None:
    """Return an unused session column that has several values for some user."""
    if "user" not in names or "request" in names:
        return None
    for column in source.fields:
        if plain(column) in usual_names("session") and column not in names.values():
            pairs = source.kept.select(names["user"], column).drop_nulls().unique()
            if pairs.select(pl.first().is_duplicated().any()).collect(engine="streaming").item():
                return column
    return None


def _refuse_unused_grade(source: RawTable, columns: list[str]) -> None:
    cells = {}
    for name in columns:
        column = source.kept.select(name)
        if isinstance(column.collect_schema()[name], pl.List | pl.Array):  # beside a list of items
            column = column.explode(name).drop_nulls()
        if _is_scalar(column.collect_schema()[name]):
            cells[name] = column
    head = {name: _first(column, HEAD_ROWS) for name, column in cells.items()}
    refuse_possible_grades(
        source.name, "grade", possible_grades(head, lambda name: _first(cells[name].unique(), 10))
    )


def _refuse_other_grade(source: RawTable, grade: str, unused: list[str]) -> None:
    if plain(grade) in _PLAIN_GRADES:
        return
    for column in unused:
        # A truth's `score` may well be a model's, so any 0/1 column is a rival to it.
        is_flag = plain(grade) == "score" and _is_flag(source, column)
        if is_flag or is_label_name(column):
            differs = (_number(source.kept, column) != _number(source.kept, grade)).any()
            if source.kept.select(differs).collect(engine="streaming").item():
                raise _two_columns(source, "grade", grade, column)


def _refuse_other_score(source: RawTable, names: Mapping[str, str], unused: list[str]) -> None:
    score, estimates = names["score"], usual_names("estimate")
    # A rating stands in for the score only where no other number could be the model's.
    is_stand_in = plain(score) not in estimates
    for column in unused:
        cells = _first(source.kept.select(column), HEAD_ROWS) if is_stand_in else []
        if plain(column) in estimates or are_amounts(column, cells):
            _, against = _compare_orders(source.kept, names, -_number(source.kept, column))
            if against:
                raise _two_columns(source, "score", score, column)


def _refuse_rank_against_score(source: RawTable, kind: Kind, names: Mapping[str, str]) -> None:
    """A `rank` may depart from the scores, as after re-ranking, but not reverse them in every list.

    A `position`, or a rank beside labels, is often the one that was logged, so it may not depart from them at all.
    """
    rank, score = names["rank"], names["score"]
    if not _is_flat(source, rank):
        return
    order = _number(source.kept, rank)
    is_rank = kind == "lists" and plain(rank) in ("rank", "ranks", "rnk", "ranking")
    # One list that agrees settles it, and the first list nearly always does.
    keys = [pl.col(names[key]) for key in KEYS if key in names]
    first_list = source.kept.filter(True, *(key == key.first() for key in keys))
    if is_rank and any(
        _compare_orders(rows, names, order)[0] for rows in (source.kept.head(HEAD_ROWS), first_list)
    ):
        return
    agreeing, against = _compare_orders(source.kept, names, order)
    if (against > 1 and not agreeing) if is_rank else against:
        raise InputError(
            f"{source.name}: '{rank}' and '{score}' give {'opposite' if is_rank else 'different'} orders. "
            f"Choose one with {setting('score', score)} or {setting('rank', rank)}."
        )


def _compare_orders(rows: pl.LazyFrame, names: Mapping[str, str], order: pl.Expr) -> tuple[int, int]:
    """Return the number of lists in which the score falls somewhere as `order` rises, and in which it rises."""
    keys = [pl.col(names[key]) for key in KEYS if key in names] or [pl.lit(0)]
    rows = rows.select(key=pl.struct(keys).hash(), order=order, score=_number(rows, names["score"]))
    key, step = pl.col("key"), pl.col("score").diff()
    is_next = (key == key.shift()) & (pl.col("order").diff() > 0)
    counts = rows.sort("key", "order").select(
        falls=key.filter(is_next & (step < 0)).n_unique(), rises=key.filter(is_next & (step > 0)).n_unique()
    )
    falls, rises = counts.collect().row(0)
    return falls, rises


def _number(rows: pl.LazyFrame, column: str) -> pl.Expr:
    """Return a column as floats, with null for what is no number. Its role's own checks come later."""
    cell = pl.col(column)
    if rows.collect_schema()[column] in _TEXT:
        cell = (
            cell.cast(pl.String).str.to_lowercase().replace(TRUTH_VALUES).str.replace(",", ".", literal=True)
        )
    return cell.cast(pl.Float64, strict=False).fill_nan(None)


def _is_flat(source: RawTable, column: str) -> bool:
    return _is_scalar(source.schema.get(column) or source.kept.collect_schema()[column])


def _is_scalar(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype in (pl.Boolean, *_TEXT)


def _is_flag(source: RawTable, column: str) -> bool:
    values = _first(source.kept.select(column).unique(), 10)
    return len(values) > 1 and are_flags(values)


def _first(column: pl.LazyFrame, count: int) -> Cells:
    return column.head(count).cast(pl.String).collect(engine="streaming").to_series().to_list()


def _two_columns(source: RawTable, role: str, one: str, other: str) -> InputError:
    return InputError(
        f"{source.name}: both '{one}' and '{other}' could be the {role}, and they disagree. "
        f"Choose one with {setting(role, other)} or {setting(role, one)}."
    )
