"""Batches from boolean matrices, and ranking by brute force over a whole matrix of scores."""

import numpy as np
import polars as pl

from eval_core.common.ids import Vocabulary
from eval_core.ranking.batch import Batch, Catalogue
from eval_core.ranking.pairs import Pairs
from eval_core.ranking.seen import Seen


def pairs_of(mask):
    user, item = np.nonzero(mask)
    return Pairs(user.astype(np.int32), item.astype(np.int32), len(mask))


def batch_of(relevant, seen=None, *, size=None, popularity=None, user_ids=None, item_ids=None):
    """Unless they are given, ids are the row and column numbers."""
    users, items = relevant.shape
    catalogue = Catalogue(
        Vocabulary(pl.Series(range(items) if item_ids is None else item_ids)),
        items if size is None else size,
        np.zeros(items, dtype=np.int64) if popularity is None else np.asarray(popularity),
    )
    seen = np.zeros_like(relevant) if seen is None else seen
    user_ids = pl.Series(range(users) if user_ids is None else user_ids)
    return Batch(user_ids, pairs_of(relevant), np.ones(relevant.sum()), Seen.of(pairs_of(seen)), catalogue)


def random_batch(rng, users, items, relevant=3, seen=5, **options):
    """About this many relevant and seen items per user."""
    dice = rng.random((users, items))
    is_relevant = (dice < relevant / items) | (dice == dice.min(axis=1, keepdims=True))
    return batch_of(is_relevant, ~is_relevant & (dice > 1 - seen / items), **options)


def products(user_factors, item_factors, item_bias=0.0):
    """Float64 scores, by the same sum for every pair."""
    items = item_factors.astype(float)
    return np.array([(items * user).sum(axis=1) + item_bias for user in user_factors.astype(float)])


def rankable(scores, batch):
    """The scores, with NaN for whatever is seen or outside the catalogue."""
    scores = scores.astype(float)
    scores[batch.seen.pairs.request, batch.seen.pairs.item] = np.nan
    scores[:, batch.catalogue.size :] = np.nan
    return scores


def assert_ranks_like(ranker, scores, batch, depth=None, top=0):
    """NaN in `scores` marks a pair that the model cannot score."""
    scores = rankable(scores, batch)
    found = ranker.place(batch, depth, top)
    user, item = batch.relevant.request, batch.relevant.item
    above, tied = np.array([_place(scores[u], i) for u, i in zip(user, item, strict=True)]).T
    if depth is not None:
        tied[above >= depth] = 0
    np.testing.assert_array_equal(found.tied, tied)
    np.testing.assert_array_equal(found.above[tied > 0], above[tied > 0])
    np.testing.assert_array_equal(found.length, (~np.isnan(scores)).sum(axis=1))
    if top:
        leaders = zip(found.top.request, found.top.item, found.top.above, found.top.tied, strict=True)
        assert list(leaders) == list(_leaders(scores, batch.catalogue.items.ids, top))
    return found


def _place(row, item):
    return (row > row[item]).sum(), (row == row[item]).sum()


def _leaders(scores, item_ids, k):
    text = np.array([str(id_) for id_ in item_ids])
    for user, row in enumerate(scores):
        for item in np.lexsort((text, -row))[:k]:
            if not np.isnan(row[item]):
                yield user, item, *_place(row, item)
