import datetime as dt
from typing import Annotated

import typer

from eval_core.cli.options import CONFIG, Config, date_option
from eval_core.errors import InputError


def forget(
    user: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A user to erase.", show_default=False)
    ] = None,
    file: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="A log file, folder or glob to withdraw.", show_default=False),
    ] = None,
    date: Annotated[list[dt.date] | None, date_option("--date", "A date whose runs to withdraw.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would go, and change nothing.")
    ] = False,
    config: Config = CONFIG,
) -> None:
    """Erase users, or withdraw bad log files or dates that were run by mistake. Repeat an option for several."""
    from eval_core.cli.output import say
    from eval_core.configuration import read_configuration
    from eval_core.pipeline import upkeep

    if sum(map(bool, (user, file, date))) != 1 or "" in (file or ()):
        raise InputError("Give one of --user ID, --file PATH and --date YYYY-MM-DD.")
    configuration = read_configuration(config)
    if date:
        done = upkeep.forget_dates(configuration, date, dry_run=dry_run)
        say(
            f"{'Would withdraw' if dry_run else 'Withdrew'} {_count(done.runs, 'run')}. Events and verdicts stay."
        )
    else:
        job = upkeep.forget_users if user else upkeep.forget_files
        done = job(configuration, user or file or (), dry_run=dry_run)
        events = _count(done.events, "stored event")
        whom = "that content" if file else "that user" if len(user or ()) == 1 else "those users"
        say(f"Would erase {events}." if dry_run else f"Erased {events}. Later loads leave out {whom}.")
    if user and not done.events:
        say("If you expected some, check the id's spelling: 007 is not 7.", "yellow")
    if dates := done.outdated:
        until = f" --until {dates[-1]}" if len(dates) > 1 else ""
        advice = "" if dry_run else f" Restate them with `nightrank run --date {dates[0]}{until}`."
        verb = "would be" if dry_run else "are"
        say(f"The results of {_count(len(dates), 'date')} {verb} marked as outdated.{advice}")
    for note in done.notes:
        say(note, "yellow", stderr=True)
    if done.faults:
        raise InputError("\n".join(done.faults))


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
