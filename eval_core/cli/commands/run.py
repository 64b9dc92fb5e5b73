import datetime as dt
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from eval_core.cli.options import CONFIG, Config, Date, Json, date_option

if TYPE_CHECKING:
    from eval_core.pipeline.nightly import Night


def run(
    date: Date = None,
    until: Annotated[
        dt.date | None, date_option("--until", "Also evaluate each later date up to this one.")
    ] = None,
    as_json: Json = False,
    config: Config = CONFIG,
) -> None:
    """Run the nightly flow for one date, or for each date of a range."""
    from eval_core.cli.nights import print_night
    from eval_core.cli.output import print_json
    from eval_core.pipeline.nightly import FaultyNight

    night = run_flow(config, date, until)
    if as_json:
        print_json([row for own in night.runs for row in own.table("metrics").to_dicts()])
    else:
        print_night(night)
    if night.faults:
        raise FaultyNight(night)


def run_flow(config: Path, date: dt.date | None, until: dt.date | None) -> "Night":
    from eval_core.configuration import read_configuration
    from eval_core.pipeline import progress
    from eval_core.pipeline.nightly import FaultyNight, dates_between

    # A slip in these should not have to wait for Prefect to start.
    read_configuration(config)
    dates_between(date, until)
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    from eval_core.flows import nightly

    try:
        with progress.shown():
            return nightly(config, date, until)
    except FaultyNight as faulty:
        return faulty.night
