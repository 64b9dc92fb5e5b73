import numpy as np
import polars as pl
import pytest
from scipy import stats

from benchmarks.experiments import PREDICTIVE, named, simulated
from eval_core.stats.agreement import agreement, experiments_needed, kendall_tau, wilson


def test_a_metric_that_predicts_is_named_and_others_rarely_are():
    rng = np.random.default_rng(0)
    assert sum(named(simulated(rng, 60, predicts=True, metrics=4)) == [PREDICTIVE] for _ in range(20)) >= 18
    assert sum(bool(named(simulated(rng, 25, predicts=False, metrics=4))) for _ in range(200)) <= 10


def test_three_experiments_show_nothing_however_well_they_correlate():
    lifts = pl.DataFrame({"lift": [0.1, -0.2, 0.3], "kpi": "clicks", "metric": "ndcg@10"})
    table = agreement(lifts.with_columns(difference="lift", change="lift", ci_low="lift", ci_high="lift"))
    assert table["experiments", "agreed", "tau", "p_value", "is_predictive"].row(0) == (3, 3, 1, 0.125, False)


@pytest.mark.parametrize("seed", range(5))
def test_tau_and_the_interval_match_scipy(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.integers(5, size=(2, 12)).astype(float)
    assert kendall_tau(first, second) == pytest.approx(stats.kendalltau(first, second).statistic)
    assert wilson(3 * seed, 12) == pytest.approx(
        tuple(stats.binomtest(3 * seed, 12).proportion_ci(method="wilson"))
    )
    assert kendall_tau(first, np.ones(12)) is None


def test_the_experiments_needed_have_the_promised_power():
    needed = experiments_needed(10)
    enough = [
        agreed
        for agreed in range(needed + 1)
        if stats.binomtest(agreed, needed, alternative="greater").pvalue < 0.005
    ]
    assert 0.8 <= stats.binom.pmf(enough, needed, 0.8).sum() < 0.9
