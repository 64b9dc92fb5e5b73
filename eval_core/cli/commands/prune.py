"""The command `nightrank prune`."""

import datetime as dt
from typing import Annotated

from eval_core.cli.shared_options import CONFIG, Config, date_option
from eval_core.common.plurals import counted
from eval_core.errors import InputError


def prune(
    before: Annotated[dt.date, date_option("--before", "The first date whose per-user rows are kept.")],
    config: Config = CONFIG,
) -> None:
    """Free space by dropping the per-user rows of old runs.

    Their metrics, verdicts and events stay. Those dates can then no longer be pooled or give example users, and the
    gate scores them anew.

    \b
    Example:
      nightrank prune --before 2026-01-01
    """
    from rich.filesize import decimal

    from eval_core.cli.output import say
    from eval_core.configuration import read_configuration
    from eval_core.pipeline import upkeep

    pruned = upkeep.prune(read_configuration(config), before)
    if pruned.runs:
        runs = counted(pruned.runs, "run")
        say(
            f"Dropped the per-user rows of {runs} before {before}, which freed {decimal(pruned.bytes_freed)}."
        )
    else:
        say(f"No run before {before} holds per-user rows.")
    for note in pruned.notes:
        say(note, "yellow", stderr=True)
    if pruned.faults:
        raise InputError("\n".join(pruned.faults))
