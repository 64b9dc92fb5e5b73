"""Settle what orders each ranking, and give every table's ranks one meaning: places from 1."""

from dataclasses import replace

import numpy as np
import polars as pl

from eval_core.errors import InputError
from eval_core.readers.column_names import sql_name
from eval_core.readers.tables.draft import Draft, unused
from eval_core.readers.tables.raw import POSITION

# Libraries fill the scores of a short list with -inf, or with the lowest float32.
PADDING_SCORE = float(np.finfo(np.float32).min)
_PLACE = "nightrank.place"


def with_one_order(draft: Draft) -> Draft:
    """Return the draft with a rank or a score. If it had both, the other is passed over."""
    if "rank" not in draft.names and "score" not in draft.names:
        raise InputError(
            f"{draft.raw.name}: there is no rank or score column, and the order of the rows is not used as a "
            'ranking. Add such a column, or name it with columns = { score = "..." } if higher is better, or '
            'with columns = { rank = "..." } if 1 is best.'
        )
    if "rank" not in draft.names or "score" not in draft.names:
        return draft
    # Scores that come with an ordered list say more than its order does: they show its ties.
    prefers_score = "score" in draft.declared or draft.kind == "scored" or draft.names["rank"] == POSITION
    is_rank_named = "rank" in draft.declared and draft.names["rank"] != POSITION
    role = "rank" if prefers_score and not is_rank_named else "score"
    name = draft.names[role]
    if draft.changed_rows is not None:
        rows = draft.rows.drop(unused(name), strict=False).rename({role: unused(name)})
        draft = draft.with_rows(rows, is_costly=False)
    unused_names = list(dict.fromkeys([*draft.unused_names, name]))
    return replace(draft.without_role(role), passed_over=name, unused_names=unused_names)


def with_padding_as_no_item(draft: Draft) -> Draft:
    """Return lists that were given in order with no item where the score marks an empty slot."""
    is_padding = pl.col("score").cast(pl.Float64) <= PADDING_SCORE
    if draft.passed_over != POSITION or not draft.has_row(is_padding):
        return draft
    item = pl.when(is_padding).then(None).otherwise("item")
    return draft.with_rows(draft.rows.with_columns(item=item)).with_ids_missing_in("item")


def with_places_of_lost_items(draft: Draft) -> Draft:
    """Note each row's place if one without an item outscores an item, which would move up when that row goes."""
    if "score" not in draft.names or "item" not in draft.roles_with_gaps:
        return draft
    score = pl.col("score").cast(pl.Float64).fill_nan(None)
    has_item = pl.col("item").is_not_null()
    # An array of scores that was made of zeros keeps them in its empty slots.
    is_lost = ~has_item & (score > PADDING_SCORE) & (score != 0)
    if not draft.has_row(is_lost) or draft.has_row(has_item & score.is_null()):  # refused later, as a score
        return draft
    lowest_score = pl.when(has_item).then(score).min().over(draft.keys or pl.lit(0))
    if not draft.has_row(is_lost & (score > lowest_score)):
        return draft
    place = _places(draft, pl.when(has_item | is_lost).then(score))
    return replace(draft.with_rows(draft.rows.with_columns(place.alias(_PLACE))), has_places=True)


def ranked_by_places(draft: Draft) -> Draft:
    """Return the draft with the noted places as its ranks, which can have gaps where scores cannot."""
    return _with_rank_for_score(draft, pl.col(_PLACE)) if draft.has_places else draft


def _places(draft: Draft, score: pl.Expr) -> pl.Expr:
    """Return each row's place in its list, best score first. Equal scores tie, except in a TREC run."""
    ranking = draft.keys or pl.lit(0)
    if draft.raw.standard != "run":
        return score.rank("min", descending=True).over(ranking)
    # Adding 0.0 turns -0.0 into 0.0, with which it must tie.
    order = pl.struct(score + 0.0, pl.col("item").cast(pl.String))
    return pl.when(score.is_not_null()).then(order).rank("ordinal", descending=True).over(ranking)


def _with_rank_for_score(draft: Draft, rank: pl.Expr) -> Draft:
    ranked = draft.with_rows(draft.rows.with_columns(rank=rank.cast(pl.Int64))).without_role("score")
    return replace(ranked, names=ranked.names | {"rank": draft.names["score"]})


def with_ranks_from_one(draft: Draft) -> Draft:
    """Return the draft with ranks that start at 1, and with a tie at its first rank and not at its average."""
    if draft.names.get("rank", POSITION) == POSITION:
        return draft
    if draft.dtype("rank").is_float():
        draft = _without_averaged_ranks(draft)
    rank = pl.col("rank")
    ranks = draft.in_memory("rank")
    if not (draft.has_row(rank == 0) if ranks is None else ranks.min() == 0):
        return draft
    _refuse_mixed_first_ranks(draft)
    if draft.dtype("rank").is_integer():
        rank = rank.cast(pl.Int64, strict=False)  # in which the highest value of a narrow type can grow
    return draft.with_rows(draft.rows.with_columns(rank + 1), is_costly=False)


def _refuse_mixed_first_ranks(draft: Draft) -> None:
    rank = pl.col("rank")
    tops = draft.untraced.filter(rank <= 1).drop_nulls(draft.keys)
    firsts = tops.group_by(draft.keys or pl.lit(0)).agg(rank.min())
    counts = firsts.select(zeros=(rank == 0).sum(), ones=(rank == 1).sum())
    zeros, ones = counts.collect(engine="streaming").row(0)
    if ones:
        name = sql_name(draft.names["rank"])
        raise InputError(
            f"{draft.raw.name}: its lists disagree on where ranks start: {zeros:,} at 0 and {ones:,} at 1. Start "
            "every list at the same rank. If all count from 0 and some have lost their first item, keep that gap "
            f'with query = "select * replace ({name}::int + 1 as {name}) from source".'
        )


def _without_averaged_ranks(draft: Draft) -> Draft:
    """Read 1.5, 1.5, 3 as 1, 1, 3, if every tie stands at the average of its places, as pandas and SciPy put it."""
    rank = pl.col("rank")
    # Ties of an odd size average to whole numbers, so without a fraction the head must show one.
    has_fractions = draft.has_row(rank != rank.floor())
    if not has_fractions and draft.head.n_unique([*draft.keys, "rank"]) == len(draft.head):
        return draft
    ties = draft.rows.group_by(*draft.keys, "rank").len().sort(*draft.keys, "rank").collect()
    size = pl.col("len")
    exact_start = rank - (size - 1) / 2
    start = exact_start.floor()  # a list may have been cut within its last tie
    follows_tie = pl.all_horizontal(True, *(pl.col(key) == pl.col(key).shift() for key in draft.keys))
    lowest_rank = pl.when(rank.min() < 1).then(0).otherwise(1)
    first_free = pl.when(follows_tie).then((start + size).shift()).fill_null(lowest_rank)
    fits = (start >= first_free) & (rank * 2 == (rank * 2).floor())
    has_shared_half = ((rank != rank.floor()) & (size > 1)).any()
    # Whole numbers may as well be first ranks after a gap, unless they fill every place as averages.
    fills_every_place = (exact_start == first_free).all()
    if not ties.select(fits.all() & (has_shared_half | fills_every_place)).item():
        return draft
    size = pl.len().over(*draft.keys, "rank")
    return draft.with_rows(draft.rows.with_columns((rank - (size - 1) / 2).floor()))


def by_trec_rules(draft: Draft) -> Draft:
    """Apply trec_eval's rules: a negative grade is 0, and the order is by score, then id as text, descending."""
    if "grade" in draft.names:
        return draft.with_rows(draft.rows.with_columns(pl.col("grade").clip(lower_bound=0)))
    if not {"user", "score"} <= set(draft.names):
        return draft
    # A score that is no number gives no rank, which is refused as any missing rank is.
    score = pl.col("score").cast(pl.Float64).fill_nan(None)
    return _with_rank_for_score(draft, _places(draft, score))
