"""The command `nightrank check`."""

from eval_core.cli.shared_options import CONFIG, Config, Date
from eval_core.errors import InputError


def check(date: Date = None, config: Config = CONFIG) -> None:
    """Show how every input is read, and write nothing."""
    from eval_core.cli.printing.checked_inputs import print_checked
    from eval_core.configuration import read_configuration
    from eval_core.pipeline import progress
    from eval_core.pipeline.inspecting.checking import check_inputs

    configuration = read_configuration(config)
    with progress.shown():
        checked = check_inputs(configuration, date)
    print_checked(checked, configuration)
    if checked.faults:
        raise InputError("\n".join(checked.faults))
