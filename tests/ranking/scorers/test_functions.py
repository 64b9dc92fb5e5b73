import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

from eval_core.errors import InputError
from eval_core.ranking.scorers import FunctionRanker
from tests.support.scoring import assert_ranks_like, batch_of, pairs_of, products, random_batch, rankable


def lookup(scores):
    return lambda users, items: scores[np.ix_(users, items)]


@given(
    seed=st.integers(0, 2**32),
    values=st.sampled_from([1, 5, 10**9]),
    items=st.sampled_from([1, 7, 130, 1500]),
    popular=st.booleans(),
    depth=st.sampled_from([None, 1, 10]),
    top=st.sampled_from([0, 1, 10]),
)
def test_equals_brute_force(seed, values, items, popular, depth, top):
    rng = np.random.default_rng(seed)
    popularity = rng.integers(0, 9, items) * popular
    batch = random_batch(rng, 20, items, size=items - items // 10, popularity=popularity)
    scores = rng.integers(0, values, (20, items))
    assert_ranks_like(FunctionRanker(lookup(scores), batch.catalogue), scores, batch, depth, top)


def test_infinite_scores_come_first_and_last_and_tie():
    rng = np.random.default_rng(0)
    batch, scores = random_batch(rng, 20, 30), rng.choice([-np.inf, 0.5, 2.0, np.inf], (20, 30))
    assert_ranks_like(FunctionRanker(lookup(scores), batch.catalogue), scores, batch, top=30)


def test_it_gets_original_ids_of_the_catalogue_on_the_calling_thread():
    batch = batch_of(np.eye(2, 3, 1, dtype=bool), size=2, user_ids=["ann", "bo"], item_ids=["a", "b", "out"])
    asked = set()

    def function(users, items):
        asked.update([*users, *items, threading.current_thread()])
        return np.zeros((len(users), len(items)))

    FunctionRanker(function, batch.catalogue).place(batch, None)
    assert asked == {"ann", "bo", "a", "b", threading.current_thread()}


def rounding_by_shape(scores):
    """Like a matrix product: the last bit depends on the shape of the block and the place in it."""

    def function(users, items):
        rng = np.random.default_rng([len(users), len(items)])
        return lookup(scores)(users, items) * (1 + 2.0**-23 * rng.integers(-1, 2, (len(users), len(items))))

    return function


def test_rounding_noise_breaks_no_tie():
    rng = np.random.default_rng(1)
    batch, scores = random_batch(rng, 100, 700), rng.integers(-3, 4, (100, 700)) / 3
    ranker = FunctionRanker(rounding_by_shape(scores), batch.catalogue)
    assert_ranks_like(ranker, scores, batch)
    found = ranker.score(batch, pairs_of(np.ones((100, 700)))).reshape(100, 700)
    assert {len(np.unique(row[row > -np.inf])) for row in found} == {7}


def test_a_collapsed_float32_model_earns_chance():
    rng = np.random.default_rng(2)
    users, items = rng.standard_normal((600, 64), "f"), np.tile(rng.standard_normal(64, "f"), (1100, 1))
    batch = random_batch(rng, 600, 1100)
    ranker = FunctionRanker(lambda u, i: users[u] @ items[i].T, batch.catalogue)
    assert_ranks_like(ranker, products(users, items), batch, depth=10)


@pytest.mark.parametrize("others", [1e-7, -1e9, -np.inf])
def test_mostly_tiny_or_filtered_scores_do_not_widen_ties(others):
    rng = np.random.default_rng(6)
    batch = random_batch(rng, 100, 400, relevant=20)
    real = rng.random((100, 400)) < 0.2
    scores = np.where(real, 1 + rng.random((100, 400)).argsort() / 1000, others)

    def function(users, items):
        error = 1e-8 * (len(users) * len(items) % 3)
        return lookup(scores)(users, items) + error

    found = FunctionRanker(function, batch.catalogue).place(batch, None)
    assert set(found.tied[real[batch.relevant.request, batch.relevant.item]]) == {1}


def test_rounding_that_shows_only_around_zero_is_not_refused():
    batch = batch_of(np.eye(1, 3, 2, dtype=bool))
    ranker = FunctionRanker(lambda u, i: np.array([1e-17 * len(i), 1, 2])[None, i], batch.catalogue)
    assert_ranks_like(ranker, np.array([[0, 1, 2]]), batch)


def test_a_random_function_gives_each_item_one_place():
    rng = np.random.default_rng(3)
    batch = batch_of(np.ones((4, 50), dtype=bool))
    found = FunctionRanker(lambda u, i: rng.random((len(u), len(i))), batch.catalogue).place(batch, None)
    assert np.sort(found.above.reshape(4, 50)).tolist() == [list(range(50))] * 4


@pytest.mark.parametrize("popularity_known", [True, False])
def test_a_shallow_depth_asks_for_few_pairs(popularity_known):
    rng = np.random.default_rng(4)
    popularity = rng.integers(0, 1000, 4000)
    batch = random_batch(rng, 800, 4000, popularity=popularity * popularity_known)
    scores = popularity + 50 * rng.standard_normal((800, 4000))
    pairs_asked = []

    def counting(user_ids, item_ids):
        pairs_asked.append(len(user_ids) * len(item_ids))
        return lookup(scores)(user_ids, item_ids)

    assert_ranks_like(FunctionRanker(counting, batch.catalogue), scores, batch, depth=10)
    assert 0 < sum(pairs_asked) < 0.1 * scores.size


def test_score_gives_its_scores_and_nan_for_the_unranked():
    rng = np.random.default_rng(5)
    batch, scores = random_batch(rng, 40, 100, size=90), rng.random((40, 100))
    wanted = rng.random((40, 100)) < 0.2
    found = FunctionRanker(lookup(scores), batch.catalogue).score(batch, pairs_of(wanted))
    np.testing.assert_array_equal(found, rankable(scores, batch)[wanted])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda users, items: np.where(items == 2, np.nan, users[:, None]), "NaN for user 0 and item 2"),
        (lambda users, items: np.zeros((len(items), len(users))), r"shape \(3, 1\).*shape \(1, 3\)"),
        (lambda users, items: None, "returned object values"),
        (lambda users, items: {}["ann"], "raised KeyError: 'ann'"),
        (lambda users, items: softmax(np.outer(users + 1, items), axis=1), "not a softmax"),
    ],
)
def test_a_broken_function_is_refused(function, message):
    batch = batch_of(np.eye(2, 3, dtype=bool))
    with pytest.raises(InputError, match=message):
        FunctionRanker(function, batch.catalogue).place(batch, 10)
