import datetime as dt
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eval_core.cli.options import CONFIG, Config, Date, Json, date_option

if TYPE_CHECKING:
    from eval_core.pipeline.night.nightly import Night

_SCHEDULED = "For cron: take the date from the clock, catch up, restate and retry, as `serve` does."


def run(
    date: Date = None,
    until: Annotated[
        dt.date | None, date_option("--until", "Also evaluate each later date up to this one.")
    ] = None,
    scheduled: Annotated[bool, typer.Option("--scheduled", help=_SCHEDULED)] = False,
    as_json: Json = False,
    config: Config = CONFIG,
) -> None:
    """Run the nightly flow for one date, or for each date of a range."""
    night = run_flow(config, date, until, scheduled)

    from eval_core.cli.output import print_json, say
    from eval_core.cli.printing.nights import print_night
    from eval_core.pipeline.night.nightly import FaultyNight

    if as_json:
        print_json([row for own in night.runs for row in own.table("metrics").to_dicts()])
    else:
        print_night(night)
    for note in night.notes:
        say(note, stderr=True)
    for alert in night.alerts:
        say(f"Alert: {alert.message}", "bold yellow", stderr=True)
    if night.faults:
        raise FaultyNight(night)


def run_flow(config: Path, date: dt.date | None, until: dt.date | None, scheduled: bool = False) -> "Night":
    from eval_core.cli.stopping import stoppable
    from eval_core.flows.server import start_early

    for handler in ("CONSOLE", "DEBUG"):
        os.environ.setdefault(f"PREFECT_LOGGING_HANDLERS_{handler}_LEVEL", "CRITICAL")
    with stoppable():
        start_early()
        from eval_core.configuration import read_configuration
        from eval_core.pipeline import progress
        from eval_core.pipeline.night.nightly import FaultyNight, dates_between

        # A slip in these should not have to wait for Prefect.
        read_configuration(config)
        dates_between(date, until)
        with progress.shown():
            from eval_core.flows import nightly

            try:
                return nightly(config, date, until, scheduled)
            except FaultyNight as faulty:
                return faulty.night
