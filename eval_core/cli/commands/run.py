"""The command `nightrank run`."""

import datetime as dt
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eval_core.cli.shared_options import CONFIG, Config, Date, Json, Markdown, date_option, verbose_option

if TYPE_CHECKING:
    from eval_core.pipeline.night.nightly import Night

_EVERY = "The step between dates from --date to --until, such as 7d."
_SCHEDULED = (
    "For cron: take the date from the clock, and also run earlier dates that were missed or have changed."
)
_NO_PREFECT = "Run without Prefect. It starts sooner, but has no retries, events or cluster."


def run(
    date: Date = None,
    until: Annotated[
        dt.date | None, date_option("--until", "Also evaluate each later date up to this one.")
    ] = None,
    every: Annotated[str, typer.Option("--every", metavar="DAYS", help=_EVERY)] = "1d",
    scheduled: Annotated[bool, typer.Option("--scheduled", help=_SCHEDULED)] = False,
    no_prefect: Annotated[bool, typer.Option("--no-prefect", help=_NO_PREFECT)] = False,
    verbose: Annotated[bool, verbose_option("every metric, each date and the routine counts")] = False,
    as_json: Json = False,
    markdown: Markdown = None,
    config: Config = CONFIG,
) -> None:
    """Score every model, and say which is best.

    Models may know the log before the date, and are judged on the window of days that starts with it. Several dates
    are pooled into one answer. The results go to the warehouse, for `sql`, and to warehouse/report.html. If a model
    is refused, the others are still scored, and the exit status is 2.

    \b
    Examples:
      nightrank run --no-prefect
      nightrank run --date 2026-03-01 --until 2026-03-29 --every 7d
    """
    from eval_core.cli.markdown_file import markdown_file, write_markdown

    with markdown_file(markdown):
        night = run_night(config, date, until, every, scheduled=scheduled, prefect=not no_prefect)

    from eval_core.cli.output import say
    from eval_core.cli.printing.nights import (
        alert_lines,
        night_for_markdown,
        print_night,
        print_night_as_json,
    )
    from eval_core.pipeline.night.nightly import FaultyNight

    if as_json:
        print_night_as_json(night, verbose=verbose)
    else:
        print_night(night, verbose=verbose)
    for note in night.notes:
        say(note, stderr=True)
    for alert in alert_lines(night):
        say(*alert, stderr=True)
    write_markdown(markdown, night_for_markdown(night, verbose=verbose))
    if night.faults:
        raise FaultyNight(night)


def run_night(
    config: Path,
    date: dt.date | None,
    until: dt.date | None,
    every: str = "1d",
    *,
    scheduled: bool = False,
    prefect: bool,
) -> "Night":
    """Run a night with progress shown. The caller reports its faults."""
    from eval_core.cli.stopping import stoppable

    with stoppable():
        if prefect:
            _prepare_prefect()
        from eval_core.configuration import read_configuration
        from eval_core.events.calendar import utc_now
        from eval_core.pipeline import progress
        from eval_core.pipeline.night.nightly import FaultyNight, dates_between, run_nightly

        # A mistake in these is reported without waiting for Prefect.
        configuration = read_configuration(config)
        dates = dates_between(date, until, every)
        with progress.shown():
            if not prefect:
                return run_nightly(configuration, dates, scheduled_for=utc_now() if scheduled else None)
            from eval_core.flows import nightly

            try:
                return nightly(config, date, until, scheduled, every)
            except FaultyNight as faulty:
                return faulty.night


def _prepare_prefect() -> None:
    from eval_core.flows.server import start_early

    for handler in ("CONSOLE", "DEBUG"):
        os.environ.setdefault(f"PREFECT_LOGGING_HANDLERS_{handler}_LEVEL", "CRITICAL")
    start_early()
