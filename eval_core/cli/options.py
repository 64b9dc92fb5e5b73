"""Options that several commands share."""

import datetime as dt
from pathlib import Path
from typing import Annotated

import typer


def _date(text: str) -> dt.date:
    try:
        return dt.date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"'{text}' is no date. Write it as YYYY-MM-DD.") from None


def date_option(name: str, description: str) -> object:
    return typer.Option(name, parser=_date, metavar="YYYY-MM-DD", help=description, show_default=False)


CONFIG = Path("nightrank.toml")
Config = Annotated[Path, typer.Option("--config", "-c", metavar="FILE", help="The configuration.")]
Date = Annotated[
    dt.date | None, date_option("--date", "The cutoff. By default, that of the newest complete window.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
