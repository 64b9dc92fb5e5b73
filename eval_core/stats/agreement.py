"""How well each offline metric has agreed with a team's A/B tests."""

from statistics import NormalDist

import numpy as np
import polars as pl
from scipy.special import bdtrc

from eval_core.common.arrays import Floats, Ints
from eval_core.stats.comparisons import holm
from eval_core.stats.intervals import CONFIDENCE, ROUNDING

ALPHA = 0.05  # the chance of naming any metric where none predicts
USEFUL_AGREEMENT = 0.8  # that of the metric which `experiments_needed` would find
_POWER = 0.8
_MOST_EXPERIMENTS = 1000

IS_DECISIVE = (pl.col("ci_low") > 0) | (pl.col("ci_high") < 0)
_SCHEMA = pl.Schema(
    {"kpi": pl.String, "metric": pl.String, "experiments": pl.Int64, "agreed": pl.Int64}
    | dict.fromkeys(("ci_low", "ci_high", "tau"), pl.Float64)
)


def agreement(differences: pl.DataFrame) -> pl.DataFrame:
    """Return `experiment_agreement`, given a row per experiment and metric with its online and offline results."""
    agrees = IS_DECISIVE & (pl.col("difference") * pl.col("lift").sign() > ROUNDING)
    by_pair = differences.with_columns(is_decisive=IS_DECISIVE, agrees=agrees).partition_by(
        "kpi", "metric", as_dict=True
    )
    rows = []
    for (kpi, metric), of_pair in by_pair.items():
        decisive = int(of_pair["is_decisive"].sum())
        agreed = int(of_pair["agrees"].sum())
        changes, lifts = of_pair.drop_nulls("change")["change", "lift"].to_numpy().T
        rows.append((kpi, metric, decisive, agreed, *wilson(agreed, decisive), kendall_tau(changes, lifts)))
    table = pl.DataFrame(rows, _SCHEMA, orient="row")
    chances = _chance_of_a_coin(table["agreed"].to_numpy(), table["experiments"].to_numpy())
    # A pair without a decisive experiment is no test, and must not raise the bar for the others.
    is_tested = table["experiments"].to_numpy() > 0
    chances[is_tested] = holm(chances[is_tested])
    return table.with_columns(p_value=chances, is_predictive=chances < ALPHA)


def wilson(successes: int, trials: int) -> tuple[float, float] | tuple[None, None]:
    """Return Wilson's 95% interval for a share.

    >>> [round(end, 6) for end in wilson(8, 10)]
    [0.490162, 0.943318]
    """
    if not trials:
        return None, None
    z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
    middle = (successes + z**2 / 2) / (trials + z**2)
    reach = z * (successes * (trials - successes) / trials + z**2 / 4) ** 0.5 / (trials + z**2)
    return max(0.0, middle - reach), min(1.0, middle + reach)


def kendall_tau(first: Floats, second: Floats) -> float | None:
    """Return Kendall's τ-b, or None if either side is constant. scipy.stats would take longer to import."""
    concordance = untied_first = untied_second = 0.0
    for row in range(len(first)):
        first_order = np.sign(first[row + 1 :] - first[row])
        second_order = np.sign(second[row + 1 :] - second[row])
        concordance += first_order @ second_order
        untied_first += first_order @ first_order
        untied_second += second_order @ second_order
    untied = untied_first * untied_second
    return float(concordance / untied**0.5) if untied else None


def experiments_needed(tests: int) -> int:
    """Return how many decisive experiments would, four times in five, name a metric that agrees with 80% of them.

    `tests` is the number of pairs of a KPI and a metric that share the error rate.

    >>> experiments_needed(1), experiments_needed(10)
    (18, 32)
    """
    for experiments in range(1, _MOST_EXPERIMENTS):
        agreed = np.arange(experiments + 1)
        enough = agreed[_chance_of_a_coin(agreed, experiments) * tests < ALPHA]
        if len(enough) and bdtrc(enough[0] - 1, experiments, USEFUL_AGREEMENT) >= _POWER:
            return experiments
    return _MOST_EXPERIMENTS


def _chance_of_a_coin(agreed: Ints, experiments: Ints | int) -> Floats:
    """Return the chance that tossing a coin agrees with at least `agreed` of the experiments."""
    return np.asarray(bdtrc(agreed - 1, experiments, 0.5))
