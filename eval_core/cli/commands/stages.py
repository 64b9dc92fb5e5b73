"""The command `nightrank stages`."""

from typing import Annotated

import typer

from eval_core.cli.shared_options import CONFIG, Config, StoredDate


def stages(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model of the run that names its `sources`.")
    ],
    date: StoredDate = None,
    config: Config = CONFIG,
) -> None:
    """Show what a model loses in retrieval and in ranking.

    It also shows what each source of candidates adds. The model must name its `sources` in the configuration, and
    have been scored by `run`.

    \b
    Example:
      nightrank stages two_stage
    """
    from eval_core.cli.printing.stages import print_stages
    from eval_core.configuration import read_configuration
    from eval_core.pipeline.inspecting.stored_run import stages_of

    run, found = stages_of(read_configuration(config), model, date)
    print_stages(found, run)
