"""The command `nightrank check`."""

from typing import Annotated

from eval_core.cli.shared_options import CONFIG, Config, Date, verbose_option
from eval_core.errors import InputError


def check(
    date: Date = None,
    verbose: Annotated[bool, verbose_option("every count of the log, the window and each model")] = False,
    config: Config = CONFIG,
) -> None:
    """Show how the log and every model are read, and write nothing.

    Use it after each change to the configuration. It says whether `run` would work, how many users would be scored,
    what is left out, and which settings of [gate] suit that much data. Recipes are trained, as in a run. It exits
    with 2 if an input cannot be read.

    \b
    Examples:
      nightrank check
      nightrank check --date 2026-03-01 --verbose
    """
    from eval_core.cli.blocks import show
    from eval_core.cli.printing.check_details import check_details
    from eval_core.cli.printing.check_summary import check_summary
    from eval_core.configuration import read_configuration
    from eval_core.pipeline import progress
    from eval_core.pipeline.inspecting.checking import check_inputs

    configuration = read_configuration(config)
    with progress.shown():
        checked = check_inputs(configuration, date)
    show(check_summary(checked, configuration))
    if verbose:
        show(check_details(checked, configuration))
    if checked.faults:
        raise InputError("\n".join(checked.faults))
