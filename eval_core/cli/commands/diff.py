"""The command `nightrank diff`."""

from typing import Annotated

import typer

from eval_core.cli.shared_options import CONFIG, Config, Date


def diff(
    model: Annotated[str, typer.Argument(help="A model or a baseline of the run.")],
    versus: Annotated[str, typer.Argument(help="The one to compare it with.")],
    date: Date = None,
    config: Config = CONFIG,
) -> None:
    """Show where one model gains on another: segments, items and example users."""
    from eval_core.cli.printing.diffs import print_diff
    from eval_core.configuration import read_configuration
    from eval_core.pipeline.inspecting.stored_run import diff_models

    run, found = diff_models(read_configuration(config), model, versus, date)
    print_diff(found, run)
