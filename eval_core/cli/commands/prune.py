"""The command `nightrank prune`."""

import datetime as dt
from typing import Annotated

from eval_core.cli.shared_options import CONFIG, Config, date_option
from eval_core.errors import InputError
from eval_core.results.phrases import counted


def prune(
    before: Annotated[dt.date, date_option("--before", "The first date whose per-user rows are kept.")],
    config: Config = CONFIG,
) -> None:
    """Drop old per-user rows. Summaries, verdicts and events stay."""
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
