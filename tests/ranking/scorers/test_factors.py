import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from implicit.cpu.als import AlternatingLeastSquares
from implicit.evaluation import ranking_metrics_at_k
from scipy.sparse import csr_matrix

from eval_core import evaluate
from eval_core.ranking.factors import Factors
from eval_core.ranking.scorers import FactorRanker, sweep
from tests.support.scoring import assert_ranks_like, batch_of, pairs_of, products, random_batch, rankable


def ranker_of(batch, users, items, bias=None):
    return FactorRanker(Factors(range(len(users)), users, range(len(items)), items, bias), batch.catalogue)


def plain(rng, count, factors):
    return rng.standard_normal((count, factors))


def long_tailed(rng, count, factors):
    return plain(rng, count, factors) * rng.lognormal(0, 2, (count, 1))


def whole(rng, count, factors):
    return rng.integers(-1, 2, (count, factors))


def duplicated(rng, count, factors):
    return plain(rng, 4, factors)[rng.integers(0, 4, count)]


def closer_than_float32(rng, count, factors):
    return plain(rng, 1, factors) + 1e-7 * plain(rng, count, factors)


def partly_zero(rng, count, factors):
    return plain(rng, count, factors) * (rng.random((count, 1)) < 0.5)


KINDS = [plain, long_tailed, whole, duplicated, closer_than_float32, partly_zero]


@settings(max_examples=200)
@given(
    seed=st.integers(0, 2**32),
    kinds=st.tuples(st.sampled_from(KINDS), st.sampled_from(KINDS), st.sampled_from([None, *KINDS])),
    dtype=st.sampled_from([np.float32, np.float64]),
    items=st.sampled_from([1, 7, 130, 700]),
    factors=st.sampled_from([1, 6, 33]),
    depth=st.sampled_from([None, 1, 10]),
    top=st.sampled_from([0, 1, 10]),
)
def test_equals_brute_force(seed, kinds, dtype, items, factors, depth, top):
    rng = np.random.default_rng(seed)
    batch = random_batch(rng, 12, items, size=items - items // 10)
    model = kinds[0](rng, 12, factors).astype(dtype), kinds[1](rng, items, factors).astype(dtype)
    model += (kinds[2](rng, items, 1).ravel().astype(dtype),) if kinds[2] else ()
    assert_ranks_like(ranker_of(batch, *model), products(*model), batch, depth, top)


@pytest.mark.parametrize("columns", [1, 17, 1024])
def test_tile_and_batch_size_change_nothing(monkeypatch, columns):
    monkeypatch.setattr(sweep, "TILE_COLUMNS", columns)
    rng = np.random.default_rng(0)
    batch, model = random_batch(rng, 20, 200), (plain(rng, 20, 16), closer_than_float32(rng, 200, 16))
    ranker = ranker_of(batch, *model)
    for part in np.split(np.arange(20), [1, 8]):
        assert_ranks_like(ranker, products(*model)[part], batch.of_requests(part), top=5)


@pytest.mark.parametrize("scales", [(1e30, 1e30), (1e-30, 1e-30), (1e-200, 1e100), (1e-200, 1e-200)])
def test_scores_beyond_float32_are_ranked_exactly(scales):
    rng = np.random.default_rng(1)
    batch, model = random_batch(rng, 9, 300), (plain(rng, 9, 8) * scales[0], plain(rng, 300, 8) * scales[1])
    assert_ranks_like(ranker_of(batch, *model), products(*model), batch, depth=100, top=3)


def test_vectors_that_underflow_beside_ordinary_ones_are_ranked_exactly():
    rng = np.random.default_rng(2)
    model = [plain(rng, count, 8) * 10.0 ** rng.integers(-50, 1, (count, 1)) for count in (40, 300)]
    model[1][100:] = 0
    batch = random_batch(rng, 40, 300)
    assert_ranks_like(ranker_of(batch, *model), products(*model), batch, top=3)


@pytest.mark.parametrize("kind", [plain, duplicated, closer_than_float32])
@pytest.mark.parametrize("depth", [None, 300])
def test_users_with_most_of_the_catalogue_relevant_or_seen(kind, depth):
    rng = np.random.default_rng(3)
    batch, model = random_batch(rng, 3, 2500, relevant=900, seen=900), (plain(rng, 3, 8), kind(rng, 2500, 8))
    assert_ranks_like(ranker_of(batch, *model), products(*model), batch, depth, top=10)


def test_a_zero_user_ties_everything():
    batch = batch_of(np.eye(1, 500, dtype=bool))
    found = ranker_of(batch, np.zeros((1, 4)), plain(np.random.default_rng(4), 500, 4)).place(batch, 10, 3)
    assert (found.above.tolist(), found.tied.tolist()) == ([0], [500])
    assert (found.top.item.tolist(), found.top.tied.tolist()) == ([0, 1, 10], [500] * 3)


def test_users_and_items_without_a_vector_are_unranked():
    rng = np.random.default_rng(5)
    batch, users, items = random_batch(rng, 10, 50, relevant=10), plain(rng, 10, 4), plain(rng, 50, 4)
    factors = Factors(["9", "3", "stranger"], users[[9, 3, 0]], [*range(49, 9, -1), 77], items[:8:-1])
    scores = np.full((10, 50), np.nan)
    scores[[3, 9], 10:] = products(users, items)[[3, 9], 10:]
    ranker = FactorRanker(factors, batch.catalogue)
    assert np.flatnonzero(assert_ranks_like(ranker, scores, batch, top=45).served).tolist() == [3, 9]


def test_a_model_that_knows_no_item_serves_nobody():
    batch = batch_of(np.eye(2, dtype=bool))
    ranker = FactorRanker(Factors([0, 1], np.eye(2), ["a"], [[1, 1]]), batch.catalogue)
    assert not assert_ranks_like(ranker, np.full((2, 2), np.nan), batch, top=2).served.any()


def test_score_gives_the_products_and_nan_for_the_unranked():
    rng = np.random.default_rng(6)
    batch = random_batch(rng, 60, 100, size=90)
    model = plain(rng, 60, 9), duplicated(rng, 100, 9), whole(rng, 100, 1).ravel()
    found = ranker_of(batch, *model).score(batch, pairs_of(np.ones((60, 100))))
    expected = rankable(products(*model), batch).ravel()
    np.testing.assert_allclose(found, expected, atol=1e-12)
    assert len(np.unique(found)) == len(np.unique(expected))


def test_factors_are_made_and_read_without_numba():
    program = "import sys, eval_core.readers.factor_files; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


@pytest.mark.filterwarnings("ignore:OpenBLAS is configured")
def test_evaluate_agrees_with_implicit():
    rng = np.random.default_rng(7)
    batch, model = random_batch(rng, 200, 300, relevant=15, seen=30), AlternatingLeastSquares()
    model.user_factors, model.item_factors = (plain(rng, count, 8).astype("f") for count in (200, 300))
    both = batch.seen.pairs, batch.relevant
    matrices = (csr_matrix((np.ones(len(pairs)), (pairs.request, pairs.item)), (200, 300)) for pairs in both)
    expected = ranking_metrics_at_k(model, *matrices, K=10, show_progress=False)
    seen, truth = (pl.DataFrame({"user_id": pairs.request, "item_id": pairs.item}) for pairs in both)
    factors = Factors(range(200), model.user_factors, range(300), model.item_factors)
    result = evaluate(factors, truth, metrics=["ndcg@10", "map(over=min)@10"], seen=seen)
    assert result["ndcg@10"] == pytest.approx(expected["ndcg"])
    assert result["map(over=min)@10"] == pytest.approx(expected["map"])
