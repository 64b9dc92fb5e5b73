"""How often a candidate exactly at the margin passes: python -m benchmarks.gate.errors [REPEATS]."""

import sys
from collections.abc import Callable
from functools import partial
from statistics import NormalDist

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


def revenue(random: Generator, users: int, loss: str, sigma: float, margin: float = RULES.margin) -> Check:
    """Return the money in each user's top k. What users spend is lognormal, with this spread."""
    spend = 20 * random.lognormal(sigma=sigma, size=users)
    hit_rate = random.beta(2, 3, users)

    def values() -> Floats:
        return (random.random(users) < hit_rate) * spend

    baseline = values()
    # Users who spend more than this have just the margin's share of all the money.
    largest = 20 * np.exp(sigma**2 + sigma * NormalDist().inv_cdf(1 - margin))
    candidate = {
        "every user differs": (1 - margin) * values(),
        "the largest spenders lose all": baseline * (spend < largest),
    }[loss]
    return Check("cg@10", candidate, baseline, margin, is_share=False)


def harm(random: Generator, users: int, rise: str, *, is_share: bool) -> Check:
    """Return a guard on returned items in the top k: their share, or the money that is paid back."""
    worth = np.ones(users) if is_share else 20 * random.lognormal(sigma=1.5, size=users)
    chance = 0.2
    is_returned = random.random(users) < chance
    candidate = {
        "every user differs": random.random(users) < chance * (1 + RULES.margin),
        "a few more users": is_returned | (random.random(users) < chance * RULES.margin / (1 - chance)),
    }[rise]
    sums = candidate * worth, is_returned * worth
    return Check("harm", *sums, RULES.margin, is_share=is_share, lower_is_better=True)


def pass_rate(draw: Callable[[Generator, int], Check], users: int, repeats: int) -> float:
    """Return the share that pass. A harm guards a candidate that is otherwise clearly better."""
    passed = 0
    for seed in range(repeats):
        main = draw(np.random.default_rng([users, seed]), users)
        guards = []
        if main.lower_is_better:
            guards = [main]
            main = Check("ndcg@10", np.full(users, 0.6), np.full(users, 0.5), RULES.margin)
        passed += decide(main, guards, rules=RULES, random=0.002 * main.requests).verdict == "pass"
    return passed / repeats


REVENUE_AND_HARM = {
    f"Revenue, σ = {sigma}, margin {margin:.0%}, {loss}": partial(
        revenue, loss=loss, sigma=sigma, margin=margin
    )
    for sigma, margin in ((1, 0.02), (1.5, 0.1), (2, 0.2))
    for loss in ("every user differs", "the largest spenders lose all")
} | {
    f"{name}, {rise}": partial(harm, rise=rise, is_share=is_share)
    for name, is_share in (("A harm's share", True), ("A harm's cost", False))
    for rise in ("every user differs", "a few more users")
}


def main(repeats: int = 2_000) -> None:
    cases: dict[str, Callable[[Generator, int], Check]] = {
        f"{name}, {loss}": partial(logged, loss=loss, windows=windows)
        for name, windows in (("One window", 1), ("Eight windows", 8))
        for loss in ("every user differs", "5% of users differ", "2% of users lose all")
    }
    cases["Reward, the baseline was served"] = partial(rewarded, chances=(0.05, 0.7))
    cases["Reward, the candidate was served"] = partial(rewarded, chances=(0.7, 0.05))
    sizes = (200, 1_000, 5_000)
    rows = (
        [name, *(f"{pass_rate(draw, users, repeats):.1%}" for users in sizes)]
        for name, draw in (cases | REVENUE_AND_HARM).items()
    )
    print_table([f"Passes in {repeats:,} comparisons", *(f"{users:,} users" for users in sizes)], rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
