"""Coverage of rewards' intervals under a measured curve: python -m benchmarks.measured_curve [REPEATS]."""

import sys
from collections.abc import Callable
from itertools import count, islice

from benchmarks.harness import print_table
from eval_core import estimate_reward
from eval_core.simulation.biased_log import BiasedLog, biased_log
from eval_core.simulation.reordered_log import reordered_log

EXPONENTS = (0, 0.5, 1, 1.5)
APPEAL = (0.2, 0.6)


def other_items(exponent: float, seed: int) -> BiasedLog:
    return biased_log(
        randomised=0.6, users=round(3_000 * 1.2 ** (8 * exponent)), items=25, seed=seed, exponent=exponent
    )


def another_order(exponent: float, seed: int) -> BiasedLog:
    return reordered_log(exponent, APPEAL, shuffled=0.4, users=12_000, seed=seed)


def barely_enough(exponent: float, seed: int) -> BiasedLog:
    """Expect 35 rewards at the last position of the shuffled requests, where 25 are needed."""
    requests = 35 / (sum(APPEAL) / 2 * 10**-exponent)
    return reordered_log(exponent, APPEAL, shuffled=requests / 12_000, users=12_000, seed=seed)


def coverage(simulate: Callable[[float, int], BiasedLog], exponent: float, repeats: int) -> str:
    """Return the share of intervals that hold the truth, among the logs on which the curve could be measured."""
    logs = (simulate(exponent, seed) for seed in count())
    estimates = ((estimate_reward(log.lists["new"], log.impressions), log.true_reward["new"]) for log in logs)
    measured = ((estimate, truth) for estimate, truth in estimates if estimate.curve == "measured")
    covered = sum(estimate.low <= truth <= estimate.high for estimate, truth in islice(measured, repeats))
    return f"{covered / repeats:.1%}"


def main(repeats: int = 1_000) -> None:
    cases = {"Other items": other_items, "Another order": another_order, "Barely enough": barely_enough}
    rows = (
        [f"p^−{exponent:g}", *(coverage(simulate, exponent, repeats) for simulate in cases.values())]
        for exponent in EXPONENTS
    )
    print_table([f"Covered in {repeats:,} logs", *cases], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
