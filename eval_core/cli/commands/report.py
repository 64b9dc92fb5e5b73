"""The command `nightrank report`."""

from pathlib import Path
from typing import Annotated

import typer

from eval_core.cli.shared_options import CONFIG, Config, StoredDate


def report(
    out: Annotated[Path, typer.Argument(metavar="FILE", help="The .html file to write.")] = Path(
        "report.html"
    ),
    date: StoredDate = None,
    config: Config = CONFIG,
) -> None:
    """Write the results as one HTML page that works offline.

    Every run also writes warehouse/report.html. Use this command for a copy elsewhere, or for an earlier date.

    \b
    Example:
      nightrank report march.html --date 2026-03-01
    """
    from eval_core.cli.output import say
    from eval_core.configuration import read_configuration
    from eval_core.report.page import write_report
    from eval_core.warehouse.catching_up import catch_up

    warehouse = read_configuration(config).warehouse_folder
    for note in catch_up(warehouse):
        say(note, "yellow", stderr=True)
    write_report(warehouse, out, date)
    say(f"Wrote {out}.")
