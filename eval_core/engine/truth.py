"""Relevance, history and a catalogue that were split already → everyone who is scored, as one batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from eval_core.common.arrays import Floats, Ints, stable_order, starts_run
from eval_core.common.ids import UNKNOWN, Vocabulary, common_type, id_runs
from eval_core.errors import InputError
from eval_core.ranking.baselines import POPULAR_DAYS
from eval_core.ranking.batch import Batch, Catalogue, Pairs, pair_keys
from eval_core.readers.overlap import check_shared, check_spelling


@dataclass(frozen=True)
class Named:
    """Checked rows, and what to call them in a message."""

    name: str
    rows: pl.DataFrame


@dataclass(frozen=True)
class Truth:
    name: str
    everyone: Batch
    users: Vocabulary
    counts: dict[str, int]


def assemble(
    relevance: Named,
    history: Named | None,
    catalogue: Named | None,
    *,
    exclude_seen: bool,
    further_items: Sequence[pl.Series] = (),
) -> Truth:
    """Without a catalogue, it is every item of the relevance, the history and `further_items`."""
    user_ids, lengths = id_runs(relevance.rows["user"])
    users = Vocabulary.of(user_ids)
    items, size = _items(relevance, history, catalogue, further_items)
    user, item = np.repeat(users.encode(user_ids), lengths), items.encode(relevance.rows["item"])
    user, item, grade = _strongest(user, item, relevance.rows["grade"].to_numpy())
    graded = Pairs(user, item, len(users))
    counts = {
        "relevance_rows_merged": len(relevance.rows) - len(graded),
        "pairs_not_relevant": int((grade == 0).sum()),
        "positive_pairs": int((grade > 0).sum()),
    }

    seen, popularity, kept = Pairs.none(len(users)), np.zeros(len(items), dtype=np.int64), grade > 0
    if history:
        seen_item = items.encode(history.rows["item"])
        earlier_users = Vocabulary.of(history.rows["user"])
        earlier_user = earlier_users.encode(history.rows["user"])
        popularity = _popularity(history.rows, pair_keys(earlier_user, seen_item), len(items))
        check_spelling("user", earlier_users.ids, history.name, users, relevance.name)
        if exclude_seen:
            seen_user = users.encode(earlier_users.ids)[earlier_user]
            seen = Pairs.from_keys(
                _distinct(pair_keys(seen_user, seen_item)[seen_user != UNKNOWN]), len(users)
            )
            was_seen = np.isin(graded.keys, seen.keys, assume_unique=True)
            counts["relevant_pairs_seen"] = int((kept & was_seen).sum())
            kept &= ~was_seen
    if not kept.any():
        raise InputError(_nothing_relevant(relevance.name, counts))

    relevant = graded
    if not kept.all():
        relevant, grade = Pairs(graded.request[kept], graded.item[kept], len(users)), grade[kept]
    everyone = Batch(users.ids, relevant, grade, seen, Catalogue(items, size, popularity))
    if not relevant.counts.all():
        everyone = everyone.of_requests(np.flatnonzero(relevant.counts))
        users = Vocabulary(everyone.user_ids)
    counts |= {
        "users": len(everyone),
        "users_with_nothing_relevant": graded.requests - len(everyone),
        "relevant_pairs": len(relevant),
        "relevant_pairs_outside_catalogue": int((relevant.item >= size).sum()),
        "catalogue_items": size,
    }
    return Truth(relevance.name, everyone, users, counts)


def _items(
    relevance: Named, history: Named | None, catalogue: Named | None, further: Sequence[pl.Series]
) -> tuple[Vocabulary, int]:
    """All items, with the catalogue's first, and how many those are."""
    graded = Vocabulary.of(relevance.rows["item"])
    logged = [graded.ids]
    if history:
        logged.append(Vocabulary.of(history.rows["item"]).ids)
        check_spelling("item", logged[-1], history.name, graded, relevance.name)
    if not catalogue:
        items = _union(*logged, *further)
        return items, len(items)
    listed = catalogue.rows["item"].unique()
    check_shared("item", listed, catalogue.name, graded, relevance.name)
    return _union(listed, *logged), len(listed)


def _union(*ids: pl.Series) -> Vocabulary:
    return Vocabulary(ids[0] if len(ids) == 1 else pl.concat(common_type(*ids)).unique(maintain_order=True))


def _distinct(keys: Ints) -> Ints:
    keys = np.sort(keys)
    return keys[starts_run(keys)]


def _strongest(user: Ints, item: Ints, grade: Floats) -> tuple[Ints, Ints, Floats]:
    """The distinct pairs in order, each with its highest grade."""
    order = stable_order(user, item)
    user, item, grade = user[order], item[order], grade[order]
    if (is_new := starts_run(user, item)).all():
        return user, item, grade
    first = np.flatnonzero(is_new)
    return user[first], item[first], np.maximum.reduceat(grade, first)


def _popularity(history: pl.DataFrame, pairs: Ints, items: int) -> Ints:
    if "time" in history.columns:
        is_recent = pl.col("time") > pl.col("time").max() - timedelta(days=POPULAR_DAYS)
        pairs = pairs[history.select(is_recent).to_series().to_numpy()]
    return np.bincount(_distinct(pairs).astype(np.int32), minlength=items)


def _nothing_relevant(name: str, counts: dict[str, int]) -> str:
    if counts.get("relevant_pairs_seen"):
        return (
            f"Every relevant item of {name} is in the history, so nobody can be scored. "
            "Pass only the training rows as the history, or keep seen items."
        )
    return f"{name} has no row with a grade above 0, so nobody can be scored. Check its grades and any minimum rating."
