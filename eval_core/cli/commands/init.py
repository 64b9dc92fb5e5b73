"""The command `nightrank init`."""

from typing import Annotated

import typer

from eval_core.cli.shared_options import CONFIG, Config
from eval_core.errors import InputError


def init(
    log: Annotated[
        str, typer.Argument(help="The log: a file, a folder, a quoted glob, or a database's URL.")
    ],
    table: Annotated[
        str | None, typer.Option(metavar="NAME", help="The table of a log in a database.", show_default=False)
    ] = None,
    sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="The sheet of a log in a workbook.", show_default=False)
    ] = None,
    config: Config = CONFIG,
) -> None:
    """Write a commented nightrank.toml from a look at the log."""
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
    say(f"Wrote {config}. Read its comments, then try `nightrank check` and `nightrank run`.")
