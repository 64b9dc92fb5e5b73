"""Verdicts on real retrains, good and broken: python -m benchmarks.gate.retrains.

The recipes are called here and their outputs written by date, since a model's `recipe` could not be made to leak.
"""

import datetime as dt
import tempfile
from collections.abc import Callable, Iterator
from itertools import permutations
from pathlib import Path

import numpy as np

from benchmarks.gate import recipes
from benchmarks.gate.logs import (
    Log,
    Model,
    configure,
    movietweetings,
    online_retail,
    with_wrong_ids,
    write_model,
)
from benchmarks.harness import print_table
from eval_core.pipeline.gating import GateOptions, Verdict, issue_verdict
from eval_core.pipeline.inspecting.checking import check_inputs
from eval_core.pipeline.night.nightly import run_nightly

WEEKS, POOLED = 11, 8  # MovieTweetings has a hole a week earlier
SEEDS = ("seed0", "seed1", "seed2")
PAIRS = {
    "Reseed": list(permutations(SEEDS, 2)),
    "Recent events weigh more": [("recent", "seed0"), ("recent", "seed2")],
    "10% of items shuffled": [("shuffled", "seed0"), ("shuffled", "seed2")],
    "Two-day leak": [("leaked", "seed0"), ("leaked", "seed2")],
}


def variants(recipe: Callable[..., Model], log: Log, date: dt.date) -> dict[str, Model]:
    models = {name: recipe(log.before(date), seed) for seed, name in enumerate(SEEDS)}
    return models | {
        "recent": recipe(log.before(date), 1, half_life=60),
        "shuffled": with_wrong_ids(models["seed1"], "item_id", date.toordinal()),
        "leaked": recipe(log.before(date, days_later=2), 1),
    }


def outcomes(verdicts: list[Verdict]) -> str:
    kinds = [verdict.verdict for verdict in verdicts]
    counts = kinds.count("pass"), kinds.count("inconclusive"), kinds.count("fail") + kinds.count("invalid")
    return " / ".join(map(str, counts))


def rows(log: Log, recipe: Callable[..., Model], folder: Path) -> Iterator[list[str]]:
    dates = log.weeks(WEEKS)
    for date in dates:
        for name, model in (models := variants(recipe, log, date)).items():
            write_model(folder, name, date, model)
    configuration = configure(folder, log, models)
    assert not (faults := run_nightly(configuration, dates).faults), faults
    advice = check_inputs(configuration, dates[-1]).models["seed0"].advice
    assert advice
    for label, pairs in PAIRS.items():
        single, *pooled = (
            [
                issue_verdict(configuration, GateOptions(new, old, date=date, windows=windows, margin=margin))
                for new, old in pairs
                for date in dates[windows - 1 :]
            ]
            for windows, margin in ((1, None), (POOLED, None), (advice.windows, advice.margin))
        )
        change = np.mean([verdict.decision.checks[0].change for verdict in single])
        name = f"{log.name}, {recipe.__name__} (advised: {advice.windows}, {advice.margin:.1%})"
        yield [name, label, f"{change:+.1%}", *map(outcomes, (single, *pooled))]


def main() -> None:
    table = []
    for log in (online_retail(), movietweetings()):
        for recipe in (recipes.als, recipes.knn):
            with tempfile.TemporaryDirectory() as folder:
                table += rows(log, recipe, Path(folder))
    print("Verdicts as pass / inconclusive / fail or invalid\n")
    print_table(["", "Candidate", "Change", "One window", f"{POOLED} windows", "As advised"], table)


if __name__ == "__main__":
    main()
