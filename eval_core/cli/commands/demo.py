"""The command `nightrank demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eval_core.errors import InputError

if TYPE_CHECKING:
    from eval_core.pipeline.night.nightly import Night

_MARK = ".nightrank-demo"
_NEXT = ("check", "gate als --baseline knn", "experiments", 'sql "from headline"')


def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")] = Path(
        "nightrank-demo"
    ),
) -> None:
    """Simulate a shop, and evaluate three models over five nights.

    It writes a whole project into DIR: a log, the models' outputs, nightrank.toml and a warehouse with its report.
    Every other command can then be tried there.

    \b
    Example:
      nightrank demo
    """
    import shlex

    from eval_core.cli.blocks import show
    from eval_core.cli.commands.run import run_night
    from eval_core.cli.output import say, terminal_width
    from eval_core.cli.printing.nights import night_blocks
    from eval_core.pipeline import progress
    from eval_core.pipeline.night.nightly import FaultyNight
    from eval_core.simulation.demo_shop import write_demo

    _claim(folder)
    with progress.shown(), progress.step("Simulating a shop and training its models"):
        shop = write_demo(folder)
    # Without Prefect, so that a team's server gets no run of the demo.
    night = run_night(shop.config, shop.first_date, shop.last_date, prefect=False)
    show(night_blocks(night, terminal_width()))
    if night.faults:
        raise FaultyNight(night)
    _print_truth(night, shop.true_reward)
    say(f"\nOpen {folder / 'warehouse' / 'report.html'}, or try:", "bold")
    say(f"  cd {shlex.quote(str(folder))}")
    for command in _NEXT:
        say(f"  nightrank {command}")


def _print_truth(night: "Night", truth: dict[str, float]) -> None:
    """Print each model's estimated reward on the last date, beside the one that it truly earns."""
    from eval_core.cli.output import number, print_table, say

    last = night.runs[-1]
    estimates = {row["model"]: row for row in night.results[last].rewards}
    say(
        f"\nThe shop is simulated, so the true reward is known. Here it is beside the estimate of {last.date}:\n"
    )
    rows = (
        [model, number(truth[model]), number(row["value"]), f"{number(row['low'])} to {number(row['high'])}"]
        for model in night.answer.order
        if (row := estimates.get(model))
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
