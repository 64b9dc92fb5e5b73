"""The command `nightrank stages`."""

from typing import Annotated

import typer

from eval_core.cli.shared_options import CONFIG, Config, Date


def stages(
    model: Annotated[str, typer.Argument(help="A model of the run that names its `sources`.")],
    date: Date = None,
    config: Config = CONFIG,
) -> None:
    """Show what a two-stage model loses in retrieval and in ranking, and what each source adds."""
    from eval_core.cli.printing.stages import print_stages
    from eval_core.configuration import read_configuration
    from eval_core.pipeline.inspecting.stored_run import stages_of

    run, found = stages_of(read_configuration(config), model, date)
    print_stages(found, run)
