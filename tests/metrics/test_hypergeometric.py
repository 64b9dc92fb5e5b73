import numpy as np
import pytest
from scipy.stats import hypergeom

from eval_core.metrics.running_sums import LOG_FACTORIAL
from eval_core.metrics.sampling import Draw, fill_chances


@pytest.mark.parametrize("draws", [1, 100, 10_000])
def test_chances_equal_scipys_and_none_that_matters_is_left_out(draws):
    random = np.random.default_rng(draws)
    pools = draws + (10 ** random.uniform(0, 7, 60)).astype(np.int64) - 1
    share = 10 ** random.uniform(-5, 0, 60)
    marks = np.round(pools * np.where(random.random(60) < 0.5, share, 1 - share)).astype(np.int64)
    log_factorials = LOG_FACTORIAL.reaching(int(pools.max()))
    for pool, marked in zip(pools, marks, strict=True):
        chances = np.zeros(draws + 1)
        low, end = fill_chances(chances, 0, draws + 1, Draw(pool, marked, draws), log_factorials)
        assert chances[low:end].sum() == pytest.approx(1, abs=1e-10)
        hits = [low, chances.argmax(), end - 1]
        assert chances[hits] == pytest.approx(hypergeom.pmf(hits, pool, marked, draws), rel=1e-8)
