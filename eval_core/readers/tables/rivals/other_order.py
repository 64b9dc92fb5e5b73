"""Refuse rankings that an unused column would put in another order, where that column may be the model's."""

from typing import NamedTuple

import polars as pl

from eval_core.common.spelling import normalised_name
from eval_core.errors import InputError
from eval_core.readers.column_names import setting, trust_in_name, two_columns, usual_names
from eval_core.readers.possible_grades import Cells, are_amounts
from eval_core.readers.tables.columns import is_scalar, loose_numbers, unused_scalars
from eval_core.readers.tables.draft import Draft, unused
from eval_core.readers.tables.raw import POSITION

_PLAIN_RANKS = ("rank", "ranks", "rnk", "ranking")  # a `position` is often the one that was logged


class UnsortedListError(InputError):
    """A list that was given best first has scores that rise."""

    place = ""


class Steps(NamedTuple):
    """Down another order, the number of rankings in which a score falls, rises or stays at least once."""

    falls: int
    rises: int
    stays: int
    splits_tie: int  # it differs between rows that tie in the other order


def refuse_other_order(draft: Draft) -> None:
    """Raise unless the rows have one order. A plain `rank` or `score` is not doubted for a feature beside it."""
    if {"rank", "score"} & set(draft.declared):
        return
    if draft.passed_over == POSITION:
        _refuse_unsorted_list(draft)
    elif draft.passed_over:
        _refuse_rank_against_score(draft, draft.passed_over)
    if "score" in draft.names:
        _refuse_other_score(draft)
    elif not draft.passed_over and normalised_name(draft.names["rank"]) not in _PLAIN_RANKS:
        _refuse_score_beside_position(draft)


def score_change(score: pl.Expr, keys: list[str]) -> tuple[pl.Expr, pl.Expr]:
    """Return whether each row's score is below that of the row before it in its list, and whether it is above."""
    is_same_list = pl.all_horizontal(True, *(pl.col(key) == pl.col(key).shift() for key in keys))
    return is_same_list & (score < score.shift()), is_same_list & (score > score.shift())


def _refuse_unsorted_list(draft: Draft) -> None:
    name = draft.names["score"]
    _, rises = score_change(loose_numbers(draft, "score"), draft.keys)
    if draft.has_row(rises):
        place, _ = draft.first_place(rises, "score")
        error = UnsortedListError(
            f"{place}: the list is not sorted by '{name}'. If higher is better, order by those scores with "
            f"{setting('score', name)}. Use {setting('score', '')} to keep the list's order, as for distances."
        )
        error.place = place
        raise error


def _refuse_rank_against_score(draft: Draft, passed_over: str) -> None:
    """Raise if a rank reverses the scores, or if a rank that may have been logged departs from them at all.

    A plain rank of lists may depart from the scores, as it does after re-ranking.
    """
    if not is_scalar(draft.dtype(unused(passed_over))):
        return
    other = loose_numbers(draft, unused(passed_over))
    rank_name = draft.names.get("rank", passed_over)
    score_name = draft.names.get("score", passed_over)
    rank = pl.col("rank") if "rank" in draft.names else other
    score = pl.col("score") if "score" in draft.names else other
    is_plain = draft.kind == "lists" and normalised_name(rank_name) in _PLAIN_RANKS
    # One list that agrees settles it, and the first nearly always does.
    if is_plain and _steps(draft.head.lazy(), draft.keys, rank, score).falls:
        return
    steps = _steps(draft.untraced, draft.keys, rank, score)
    is_reversed = steps.rises > 1 and not steps.falls
    if is_reversed if is_plain else steps.rises:
        raise InputError(
            f"{draft.raw.name}: '{rank_name}' and '{score_name}' give {'opposite' if is_plain else 'different'} "
            f"orders. Choose one with {setting('score', score_name)} or {setting('rank', rank_name)}."
        )


def _refuse_other_score(draft: Draft) -> None:
    """Raise for another column with a score's name, or for other numbers beside a rating or a 0/1 prediction."""
    score_name = draft.names["score"]
    is_rating = not trust_in_name(score_name, "estimate")
    order = -pl.col("score").cast(pl.Float64)
    for name in unused_scalars(draft):
        if normalised_name(name) in usual_names("estimate") or (
            is_rating and are_amounts(name, draft.first_cells(name))
        ):
            steps = _steps_of(draft, name, order)
            differs = steps.rises or (steps.splits_tie and (is_rating or _is_zero_or_one(draft)))
        elif _are_floats(name, draft.first_cells(name)) and _is_zero_or_one(draft):
            steps = _steps_of(draft, name, order)
            differs = steps.rises or steps.splits_tie
        else:
            continue
        if differs:
            raise two_columns(draft.raw.name, "score", score_name, name)


def _refuse_score_beside_position(draft: Draft) -> None:
    rank_name = draft.names["rank"]
    for name in unused_scalars(draft):
        if not _are_floats(name, draft.first_cells(name)):
            continue
        steps = _steps_of(draft, name, pl.col("rank"))
        # A number that is the same throughout each ranking describes its user, unless it was listed by item.
        shows_ties = steps.stays and (steps.falls or name in draft.listed_names)
        if steps.rises or steps.splits_tie or shows_ties:
            in_cell = rank_name == POSITION
            raise InputError(
                f"{draft.raw.name}: '{name}' may be the score, and it disagrees with the order of "
                f"{'each list' if in_cell else repr(rank_name)}. Order by it with {setting('score', name)}, or "
                f"keep that order with {setting('score', '') if in_cell else setting('rank', rank_name)}."
            )


def _are_floats(name: str, cells: Cells) -> bool:
    return any(set(cell or "") & set(".,eE") for cell in cells) and are_amounts(name, cells)


def _is_zero_or_one(draft: Draft) -> bool:
    score = pl.col("score")
    return not draft.has_row((score != 0) & (score != 1))


def _steps_of(draft: Draft, name: str, order: pl.Expr) -> Steps:
    """Compare an unused column with the order. The head is enough if it shows a rise."""
    score = loose_numbers(draft, unused(name))
    steps = _steps(draft.head.lazy(), draft.keys, order, score)
    return steps if steps.rises else _steps(draft.untraced, draft.keys, order, score)


def _steps(rows: pl.LazyFrame, keys: list[str], order: pl.Expr, score: pl.Expr) -> Steps:
    """Compare a score, of which more is better, with an order, in which less is."""
    key = pl.struct(keys or pl.lit(0)).hash()
    rows = rows.select(key=key, order=order, score=score).drop_nulls()
    rows = rows.sort("key", "order", "score", descending=[False, False, True])
    falls, rises = score_change(pl.col("score"), ["key"])
    is_same_list = pl.col("key") == pl.col("key").shift()
    is_tied = pl.col("order") == pl.col("order").shift()
    happenings = {
        "falls": falls & ~is_tied,
        "rises": rises,
        "stays": is_same_list & ~is_tied & ~falls & ~rises,
        "splits_tie": falls & is_tied,
    }
    counts = rows.select(**{name: pl.col("key").filter(test).n_unique() for name, test in happenings.items()})
    return Steps(*counts.collect().row(0))
