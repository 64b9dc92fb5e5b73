import numpy as np
import pytest
from scipy.stats import hypergeom

from eval_core.metrics.hypergeometric import distributions


@pytest.mark.parametrize("draws", [1, 100, 10_000])
def test_chances_equal_scipys_and_none_that_matters_is_left_out(draws):
    random = np.random.default_rng(draws)
    pool = draws + (10 ** random.uniform(0, 7, 60)).astype(np.int64) - 1
    share = 10 ** random.uniform(-5, 0, 60)
    marked = np.round(pool * np.where(random.random(60) < 0.5, share, 1 - share)).astype(np.int64)
    total = np.zeros(60)
    for rows, hits, chance in distributions(pool, marked, np.full(60, draws)):
        total[rows] += chance.sum(axis=0)
        likeliest = chance.argmax(axis=0), np.arange(len(rows))
        expected = hypergeom.pmf(hits[likeliest], pool[rows], marked[rows], draws)
        assert chance[likeliest] == pytest.approx(expected, rel=1e-8)
    assert total == pytest.approx(1, abs=1e-10)
