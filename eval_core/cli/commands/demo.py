"""The command `nightrank demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eval_core.errors import InputError

if TYPE_CHECKING:
    from eval_core.results.view import Results

_MARK = ".nightrank-demo"


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to put it.")] = Path(
        "nightrank-demo"
    ),
) -> None:
    """Simulate a shop and evaluate a few models over five nights."""
    import shlex

    from eval_core.cli.commands.run import run_night
    from eval_core.cli.output import say
    from eval_core.cli.printing.nights import print_night
    from eval_core.pipeline import progress
    from eval_core.pipeline.night.nightly import FaultyNight
    from eval_core.simulation.demo_shop import write_demo

    _claim(folder)
    with progress.shown(), progress.step("Simulating a shop and training its models"):
        shop = write_demo(folder)
    # Without Prefect, so that a team's server gets no run of the demo.
    night = run_night(shop.config, shop.first_date, shop.last_date, prefect=False)
    print_night(night)
    if night.faults:
        raise FaultyNight(night)
    _print_truth(night.results[night.runs[-1]], shop.true_reward)
    say(f"\nNext, in {shlex.quote(str(folder))}:", "bold")
    say(
        '  nightrank sql "select * from headline"\n  nightrank gate als --baseline knn\n  nightrank experiments'
    )


def _print_truth(results: "Results", truth: dict[str, float]) -> None:
    """Print each model's estimated reward beside the one that it truly earns."""
    from eval_core.cli.output import number, print_table, say

    say("\nThe shop is simulated, so the reward estimate can be held against the truth:\n")
    rows = (
        [
            row["model"],
            number(truth[row["model"]]),
            number(row["value"]),
            f"{number(row['low'])} to {number(row['high'])}",
        ]
        for row in results.rewards
    )
    print_table(["clicks per request", "true", "estimated", "95% interval"], rows)


def _claim(folder: Path) -> None:
    """Mark the folder as the demo's, or refuse one that holds other files."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()) and not (folder / _MARK).exists():
            raise InputError(f"{folder} is not empty, and the demo would write over it. Name a new folder.")
        (folder / _MARK).touch()
    except OSError as error:
        raise InputError(f"{folder} cannot be written to: {error.strerror}. Name another folder.") from None
