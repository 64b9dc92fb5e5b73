"""How often a candidate exactly at the margin passes: python -m benchmarks.gate.errors [REPEATS]."""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from benchmarks.harness import print_table
from eval_core.common.arrays import Floats
from eval_core.configuration.gate_rules import GateRules
from eval_core.gate.checks import Check
from eval_core.gate.decision import decide

RULES = GateRules()
KEPT = 1 - RULES.margin


def logged(random: Generator, users: int, loss: str, windows: int = 1) -> Check:
    """Return values like NDCG. Users return unevenly, and a loss stays with its user in every window."""
    visits = 1 + random.binomial(windows - 1, random.beta(0.5, 1.5, users))
    user = np.repeat(np.arange(users), visits)
    hit_rate = random.beta(2, 3, users)

    def values() -> Floats:
        return (random.random(len(user)) < hit_rate[user]) * random.random(len(user))

    baseline, draw = values(), random.random(users)[user]
    candidate = {
        "every user differs": KEPT * values(),
        "5% of users differ": np.where(draw < 0.05, (1 - RULES.margin / 0.05) * values(), baseline),
        "2% of users lose all": baseline * (draw < KEPT),
    }[loss]
    sums = np.bincount(user, candidate), np.bincount(user, baseline)
    return Check("ndcg@10", *sums, RULES.margin, visits.astype(float))


def rewarded(random: Generator, users: int, chances: tuple[float, float]) -> Check:
    """Add reweighted clicks. The models share half their items, and the rest are shown with these chances."""
    requests = random.geometric(0.2, users).astype(float)
    appeal = 0.25 * requests * random.gamma(2, 0.5, users)
    shared = random.poisson(appeal * 0.7) / 0.7
    candidate, baseline = (
        shared + random.poisson(appeal * chance * share) / chance
        for chance, share in zip(chances, (2 * KEPT - 1, 1), strict=True)
    )
    metric = logged(random, users, "every user differs")
    reward = Check("reward", candidate, baseline, RULES.margin, requests, is_share=False)
    return Check(metric.label, metric.candidate, metric.baseline, RULES.margin, reward=reward)


def pass_rate(draw: Callable[[Generator, int], Check], users: int, repeats: int) -> str:
    checks = (draw(np.random.default_rng([users, seed]), users) for seed in range(repeats))
    verdicts = [decide(check, rules=RULES, random=0.002 * check.requests).verdict for check in checks]
    return f"{verdicts.count('pass') / repeats:.1%}"


def main(repeats: int = 2_000) -> None:
    cases: dict[str, Callable[[Generator, int], Check]] = {
        f"{name}, {loss}": partial(logged, loss=loss, windows=windows)
        for name, windows in (("One window", 1), ("Eight windows", 8))
        for loss in ("every user differs", "5% of users differ", "2% of users lose all")
    }
    cases["Reward, the baseline was served"] = partial(rewarded, chances=(0.05, 0.7))
    cases["Reward, the candidate was served"] = partial(rewarded, chances=(0.7, 0.05))
    sizes = (200, 1_000, 5_000)
    rows = ([name, *(pass_rate(draw, users, repeats) for users in sizes)] for name, draw in cases.items())
    print_table([f"Passes in {repeats:,} comparisons", *(f"{users:,} users" for users in sizes)], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
