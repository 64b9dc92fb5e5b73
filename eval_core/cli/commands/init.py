"""The command `nightrank init`."""

from typing import Annotated

import typer

from eval_core.cli.shared_options import CONFIG, Config
from eval_core.errors import InputError


def init(
    log: Annotated[
        str,
        typer.Argument(metavar="LOG", help="The log: a file, a folder, a quoted glob, or a database's URL."),
    ],
    table: Annotated[
        str | None, typer.Option(metavar="NAME", help="The table of a log in a database.", show_default=False)
    ] = None,
    sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="The sheet of a log in a workbook.", show_default=False)
    ] = None,
    config: Config = CONFIG,
) -> None:
    """Write a commented nightrank.toml from a look at the log.

    The log needs a row per event, with a user, an item and a time. It may be CSV, Parquet, JSON lines, a workbook
    or a database table. Read the lines marked CHECK and YOUR CHOICE in the new file, add your models, and then use
    `check`.

    \b
    Examples:
      nightrank init events.csv
      nightrank init "logs/*.parquet"
      nightrank init '${SHOP_DATABASE}' --table events
    """
    from eval_core.cli.output import say
    from eval_core.pipeline.init import draft_configuration

    if config.exists():
        raise InputError(f"{config} exists already. Remove it, or name another file with -c.")
    text = draft_configuration(log, config.absolute().parent, table, sheet)
    try:
        config.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(
            f"{config} cannot be written: {error.strerror}. Name another file with -c."
        ) from None
    say(f"Wrote {config}. Read its comments and add your models, then try `nightrank check`.")
