"""Whether --fresh tells a partly wrong user map from an honest retrain: python -m benchmarks.gate.fresh."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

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
from eval_core.pipeline.gating import GateOptions, issue_verdict


def failures(log: Log, recipe: Callable[..., Model], seed: int, folder: Path) -> list[bool]:
    """Return whether a retrain with a new seed and a week more fails: as it is, and with the wrong map."""
    fresh = recipe(log.events.lazy(), seed + 1)
    models = {"judged": recipe(log.before(log.last_date), seed), "honest": fresh}
    for name, model in (models | {"wrong": with_wrong_ids(fresh, "user_id", seed)}).items():
        write_model(folder, name, log.last_date, model)
    configuration = configure(folder, log, ["judged"])
    files = (next((folder / "models" / name).iterdir()) for name in ("honest", "wrong"))
    verdicts = [
        issue_verdict(configuration, GateOptions("judged", "popular", date=log.last_date, fresh=file))
        for file in files
    ]
    assert all(verdict.fresh_checks for verdict in verdicts), verdicts[0].reasons
    return [not all(check.passed for check in verdict.fresh_checks) for verdict in verdicts]


def main() -> None:
    rows = []
    for log in (online_retail(), movietweetings()):
        for recipe in (recipes.als, recipes.knn):
            results = []
            for seed, date in enumerate(log.weeks(11)[::2]):
                until_then = replace(log, events=log.before(date, days_later=8).collect(), last_date=date)
                with tempfile.TemporaryDirectory() as folder:
                    results.append(failures(until_then, recipe, seed, Path(folder)))
            counts = (f"{sum(failed)} of {len(failed)}" for failed in zip(*results, strict=True))
            rows.append([f"{log.name}, {recipe.__name__}", *counts])
    print_table(["", "Honest retrains failed", "Wrong maps failed"], rows)


if __name__ == "__main__":
    main()
