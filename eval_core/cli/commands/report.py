"""The command `nightrank report`."""

import datetime as dt
from pathlib import Path
from typing import Annotated

import typer

from eval_core.cli.shared_options import CONFIG, Config, date_option


def report(
    out: Annotated[Path, typer.Argument(help="An .html file.")] = Path("report.html"),
    date: Annotated[
        dt.date | None, date_option("--date", "The date to report on. By default, the newest with results.")
    ] = None,
    config: Config = CONFIG,
) -> None:
    """Write the results as one self-contained HTML page."""
    from eval_core.cli.output import say
    from eval_core.configuration import read_configuration
    from eval_core.report.page import write_report
    from eval_core.warehouse.catching_up import catch_up

    warehouse = read_configuration(config).warehouse_folder
    for note in catch_up(warehouse):
        say(note, "yellow", stderr=True)
    write_report(warehouse, out, date)
    say(f"Wrote {out}.")
