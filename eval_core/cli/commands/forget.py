"""The command `nightrank forget`."""

import datetime as dt
from collections.abc import Sequence
from typing import Annotated

import typer

from eval_core.cli.shared_options import CONFIG, Config, date_option
from eval_core.common.plurals import counted
from eval_core.errors import InputError


def forget(
    user: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID", help="A user to erase from the events and the results.", show_default=False
        ),
    ] = None,
    file: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="A log file, folder or glob to withdraw.", show_default=False),
    ] = None,
    date: Annotated[
        list[dt.date] | None,
        date_option("--date", "A date that was run by mistake. Its results are withdrawn."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would go, and change nothing.")
    ] = False,
    config: Config = CONFIG,
) -> None:
    """Erase users, or withdraw bad log files or dates.

    Give one kind of option, as often as you need. An erased user or a withdrawn file stays out of later loads. It
    prints the command that restates the results which rested on them. It cannot be undone, so try --dry-run first.

    \b
    Examples:
      nightrank forget --user 12347 --dry-run
      nightrank forget --file logs/2026-03-01.csv
      nightrank forget --date 2026-03-01
    """
    from eval_core.cli.output import say
    from eval_core.configuration import read_configuration
    from eval_core.pipeline import upkeep

    if sum(map(bool, (user, file, date))) != 1 or "" in (file or ()):
        raise InputError("Give one of --user ID, --file PATH and --date YYYY-MM-DD.")
    configuration = read_configuration(config)
    if date:
        done = upkeep.forget_dates(configuration, date, dry_run=dry_run)
        verb = "Would withdraw" if dry_run else "Withdrew"
        say(f"{verb} {counted(done.runs, 'run')}. Events and verdicts stay.")
    elif user:
        done = upkeep.forget_users(configuration, user, dry_run=dry_run)
        _print_erased(done.events, "that user" if len(user) == 1 else "those users", dry_run=dry_run)
        if not done.events:
            say("If you expected events, check the id's spelling: 007 is not 7.", "yellow")
    else:
        done = upkeep.forget_files(configuration, file or (), dry_run=dry_run)
        _print_erased(done.events, "those events", dry_run=dry_run)
    if done.outdated:
        _print_outdated(done.outdated, dry_run=dry_run)
    for note in done.notes:
        say(note, "yellow", stderr=True)
    if done.faults:
        raise InputError("\n".join(done.faults))


def _print_erased(events: int, what: str, *, dry_run: bool) -> None:
    from eval_core.cli.output import say

    erased = counted(events, "stored event")
    say(f"Would erase {erased}." if dry_run else f"Erased {erased}. Later loads leave out {what}.")


def _print_outdated(dates: Sequence[dt.date], *, dry_run: bool) -> None:
    from eval_core.cli.output import say

    results = f"The results of {counted(len(dates), 'date')}"
    if dry_run:
        say(f"{results} would be marked as outdated.")
    else:
        until = f" --until {dates[-1]}" if len(dates) > 1 else ""
        say(f"{results} are marked as outdated. Restate them with `nightrank run --date {dates[0]}{until}`.")
