"""How often a candidate at the margin passes under an undeclared position curve: python -m benchmarks.gate.curves.

A page shows twelve items. One model is its first ten, and the other its last ten in reverse. The items' appeal
changes down the page so that, under the true curve, the candidate loses exactly the margin.
"""

import sys
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq

from benchmarks.gate.errors import KEPT, RULES, logged
from benchmarks.harness import print_table
from eval_core.common.arrays import Floats
from eval_core.gate.checks import Check
from eval_core.gate.weighing import weigh
from eval_core.stats.reweighting import PositionCurve

SERVED = np.arange(1, 13)
DEFAULT = PositionCurve(k=10)
TRUE_EXPONENTS = (0, 0.25, 0.6, 1, 1.4, 1.5)


def attention(curve: PositionCurve, is_served: bool) -> Floats:
    """Return how much a model would have each shown item looked at."""
    positions = SERVED if is_served else SERVED[::-1]
    return curve.at(positions) * (positions <= curve.k)


def click_rates(truth: PositionCurve, candidate_is_served: bool) -> Floats:
    def appeal(slope: float) -> Floats:
        return 0.15 + slope * (SERVED - SERVED.mean())

    candidate, baseline = attention(truth, candidate_is_served), attention(truth, not candidate_is_served)
    slope = brentq(lambda slope: appeal(slope) @ (candidate - KEPT * baseline), -0.02, 0.02)
    return appeal(slope) * truth.at(SERVED)


def comparison(random: Generator, users: int, rates: Floats, candidate_is_served: bool) -> Check:
    """Return one request per user, with the logged metric at the margin too."""
    clicks = (random.random((users, len(SERVED))) < rates).astype(float)

    def reward(curve: PositionCurve) -> Check:
        candidate = clicks @ (attention(curve, candidate_is_served) / curve.at(SERVED))
        baseline = clicks @ (attention(curve, not candidate_is_served) / curve.at(SERVED))
        return Check("reward", candidate, baseline, RULES.margin, is_share=False)

    curves = tuple(map(reward, DEFAULT.alternatives.values()))
    metric = logged(random, users, "every user differs")
    return replace(metric, reward=replace(reward(DEFAULT), curves=curves))


def pass_rate(exponent: float, candidate_is_served: bool, users: int, repeats: int) -> str:
    rates = click_rates(PositionCurve(DEFAULT.k, exponent=exponent), candidate_is_served)
    random = np.random.default_rng([int(100 * exponent), candidate_is_served, users])
    checks = (comparison(random, users, rates, candidate_is_served) for _ in range(repeats))
    return f"{sum(weigh([check], (), RULES.min_users).passes for check in checks) / repeats:.1%}"


def main(repeats: int = 2_000) -> None:
    cases = list(product((False, True), (1_000, 20_000)))
    headers = [
        f"{'Candidate' if is_served else 'Baseline'} served, {users:,} users" for is_served, users in cases
    ]
    rows = (
        [f"p^−{exponent:g}", *(pass_rate(exponent, *case, repeats) for case in cases)]
        for exponent in TRUE_EXPONENTS
    )
    print_table([f"Passes in {repeats:,} comparisons", *headers], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
