"""Rankers and the grader against brute force, on inputs long enough to reach every branch of their loops."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from eval_core import evaluate
from eval_core.metrics.grader import Grader
from eval_core.metrics.names import parse_metrics
from eval_core.ranking.batch import Scores
from eval_core.ranking.candidates import charged_for_missing
from eval_core.ranking.counts import CountedRankings
from eval_core.ranking.lists import Lists
from eval_core.ranking.matching import KeyedLists
from eval_core.ranking.seen import Seen
from eval_core.ranking.shared_ranking import SharedRanking
from tests.support import brute_force
from tests.support.scoring import assert_ranks_like, batch_of, pairs_of, rankable

pytestmark = pytest.mark.usefixtures("both_ways")

REQUESTS, ITEMS = 12, 150


def with_spells(seed, **options):
    """A batch in which items are seen for a stretch of requests, and the same as a matrix."""
    random = np.random.default_rng(seed)
    is_seen = np.zeros((REQUESTS, ITEMS), dtype=bool)
    spells = []
    for item in random.choice(ITEMS, random.choice([3, 120]), replace=False):
        for first, end in np.sort(random.choice(REQUESTS + 1, 4, replace=False)).reshape(2, 2):
            is_seen[first:end, item] = True
            spells.append((item, first, end - 1))
    is_relevant = (random.random(is_seen.shape) < 0.2) & ~is_seen
    seen = Seen.of_spells(*np.array(spells).T, REQUESTS)
    return replace(batch_of(is_relevant, **options), seen=seen), is_seen, random


@pytest.mark.parametrize("seed", range(5))
def test_spells_equal_a_matrix_for_any_requests(seed):
    batch, is_seen, random = with_spells(seed)
    for requests in (np.arange(REQUESTS), np.sort(random.choice(REQUESTS, 4, replace=False))):
        seen = batch.seen.of_requests(requests)
        expected = is_seen[requests]
        request, item = np.indices(expected.shape).reshape(2, -1)
        assert seen.holds(request, item).tolist() == expected.ravel().tolist()
        assert seen.counts.tolist() == expected.sum(axis=1).tolist()
        assert seen.count_below(70).tolist() == expected[:, :70].sum(axis=1).tolist()
        assert seen.pairs.keys.tolist() == pairs_of(expected).keys.tolist()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("levels", [1, 4, 100])
def test_a_shared_ranking(seed, levels):
    batch, _, random = with_spells(seed, size=140)
    score = random.integers(0, levels, ITEMS)
    for top in (0, 30):
        assert_ranks_like(
            SharedRanking(score, batch.catalogue), np.tile(score, (REQUESTS, 1)), batch, top=top
        )


@pytest.mark.parametrize("seed", range(6))
def test_rankings_by_counts(seed):
    batch, _, random = with_spells(seed, size=140)
    counts = random.integers(1, 6, (3, ITEMS)) * (random.random((3, ITEMS)) < [[0], [0.1], [0.9]])
    key = random.integers(0, 3, REQUESTS)
    rankings = CountedRankings(Scores(pairs_of(counts > 0), counts[counts > 0].astype(float)), 140)
    found = rankings.place(batch, key, top=5)
    scores = rankable(counts[key], batch)
    places = [
        ((scores[request] > scores[request, item]).sum(), (scores[request] == scores[request, item]).sum())
        for request, item in zip(batch.relevant.request, batch.relevant.item, strict=True)
    ]
    assert [(above * (tied > 0), tied) for above, tied in zip(found.above, found.tied, strict=True)] == places
    leaders = [np.argsort(-row, kind="stable")[: min(5, (row > 0).sum())] for row in scores]
    assert found.top.item.tolist() == np.concatenate(leaders).tolist()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("length", [20, 100])
def test_lists_in_no_order_with_ties(seed, length):
    batch, is_seen, random = with_spells(seed)
    item = np.array([random.choice(ITEMS, length, replace=False) for _ in range(REQUESTS)], dtype=np.int32)
    score = random.integers(0, length // 3, item.shape).astype(float)
    lists = Lists.of(
        REQUESTS, np.arange(REQUESTS), np.full(REQUESTS, length), item.ravel(), -score.ravel(), ranked=False
    )
    scores = np.full(is_seen.shape, np.nan)
    np.put_along_axis(scores, item, score, axis=1)
    found = assert_ranks_like(KeyedLists(lists, "request"), scores, batch)
    assert found.counts["list_rows_seen"] == np.take_along_axis(is_seen, item, axis=1).sum()


def test_a_request_with_many_relevant_items():
    random = np.random.default_rng(0)
    ranking = random.permutation(400).tolist()
    grades = {item: float(random.integers(1, 5)) for item in range(0, 500, 2)}
    metrics = ["ndcg", "map", "ndcg@50", "r_precision"]
    result = evaluate({"ann": ranking}, {"ann": grades}, metrics)
    for name in metrics:
        assert result[name] == pytest.approx(brute_force.metric(name, ranking, grades), abs=1e-12)


@pytest.mark.parametrize("order", ["rank", "score"])
@pytest.mark.parametrize("dtype", [pl.Int8, pl.UInt64, pl.Int128, pl.Float32])
def test_narrow_and_wide_types_give_the_same_values_and_counts(order, dtype):
    user, item = np.divmod(np.arange(4 * 120), 120)
    recs = pl.DataFrame({"user_id": user, "item_id": item, order: item + 1})
    truth = {user: [5 * user, 100] for user in range(4)}
    expected = evaluate(recs, truth, ["ndcg"])
    found = evaluate(recs.cast(dtype), truth, ["ndcg"])
    assert found["ndcg"] == expected["ndcg"] > 0
    assert found.counts["list_rows_outside_catalogue"] == 4 * 115


def test_a_negative_that_a_scored_set_lacks_stands_above_a_relevant_item_that_it_lacks():
    batch = batch_of(np.array([[True] + [False] * 9]))
    two_negatives = Lists.of(
        1, np.zeros(2, dtype=int), None, np.array([1, 2], dtype=np.int32), None, ranked=True
    )
    placements = charged_for_missing(batch, KeyedLists(two_negatives, "request").place(batch), size=4)
    grader = Grader.of(batch.relevant, batch.grade, parse_metrics(["auc", "mean_rank"]))
    assert grader.grade(placements, negatives=np.array([4])).value.ravel().tolist() == [0, 5]
