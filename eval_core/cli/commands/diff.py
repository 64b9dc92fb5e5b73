"""The command `nightrank diff`."""

from typing import Annotated

import typer

from eval_core.cli.shared_options import CONFIG, Config, StoredDate


def diff(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model or a baseline of the run.")],
    versus: Annotated[
        str, typer.Argument(metavar="VERSUS", help="The model or baseline to compare it with.")
    ],
    date: StoredDate = None,
    config: Config = CONFIG,
) -> None:
    """Show where one model gains on another.

    It compares the two on the main metric, by segment and by item, and names example users. It reads a stored run,
    so use `run` first.

    \b
    Example:
      nightrank diff als knn
    """
    from eval_core.cli.printing.diffs import print_diff
    from eval_core.configuration import read_configuration
    from eval_core.pipeline.inspecting.stored_run import diff_models

    run, found = diff_models(read_configuration(config), model, versus, date)
    print_diff(found, run)
