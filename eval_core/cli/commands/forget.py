from typing import Annotated

import typer

from eval_core.cli.options import CONFIG, Config
from eval_core.errors import InputError


def forget(
    user: Annotated[
        str | None, typer.Option(metavar="ID", help="The user to erase.", show_default=False)
    ] = None,
    file: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="The log file, folder or glob to withdraw.", show_default=False),
    ] = None,
    config: Config = CONFIG,
) -> None:
    """Erase a user, or withdraw a bad log file, and keep them out of later loads."""
    from eval_core.cli.output import say
    from eval_core.configuration import read_configuration
    from eval_core.pipeline import upkeep

    if user is not None and file is None:
        forgotten = upkeep.forget_user(read_configuration(config), user)
    elif file and user is None:
        forgotten = upkeep.forget_file(read_configuration(config), file)
    else:
        raise InputError("Give one of --user ID and --file PATH.")
    whom = "that file's content" if file else "that user"
    say(
        f"Erased {forgotten.events:,} stored event{'s' * (forgotten.events != 1)}. Later loads leave out {whom}."
    )
    if user and not forgotten.events:
        say("If you expected some, check the id's spelling: 007 is not 7.", "yellow")
    if dates := forgotten.outdated:
        until = f" --until {dates[-1]}" if len(dates) > 1 else ""
        say(
            f"The results of {len(dates):,} date{'s' * (len(dates) != 1)} are marked as outdated. "
            f"Restate them with `nightrank run --date {dates[0]}{until}`."
        )
