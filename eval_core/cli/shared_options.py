"""Options that several commands share."""

import datetime as dt
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from eval_core.errors import InputError

_MARKDOWN = "--markdown"


class StrictCommand(TyperCommand):
    """A command that refuses an option given twice, unless the option takes every value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        markdown = _markdown_among(args)
        try:
            return self._parse_strictly(ctx, args)
        except typer.Exit:  # as for --help
            raise
        except Exception:
            from eval_core.cli.markdown_file import withdraw_answer

            if any(_MARKDOWN in option.opts for option in self.params):
                with suppress(InputError):
                    withdraw_answer(markdown)
            raise

    def _parse_strictly(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and not option.multiple:
                ctx.fail(f"{max(option.opts, key=len)} is given {times} times. Give it once.")
        return super().parse_args(ctx, args)


def _markdown_among(args: list[str]) -> Path | None:
    """Return the file of --markdown, also from a line that cannot be parsed."""
    for argument, following in pairwise([*args, ""]):
        name, _, attached = argument.partition("=")
        if name == _MARKDOWN:
            return Path(attached or following)
    return None


def _date(text: str) -> dt.date:
    try:
        return dt.date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"'{text}' is not a date. Write it as YYYY-MM-DD.") from None


def date_option(name: str, description: str) -> object:
    return typer.Option(name, parser=_date, metavar="YYYY-MM-DD", help=description, show_default=False)


CONFIG = Path("nightrank.toml")
Config = Annotated[Path, typer.Option("--config", "-c", metavar="FILE", help="The project's configuration.")]
Date = Annotated[
    dt.date | None,
    date_option(
        "--date",
        "The first day of the window that judges the models. By default, that of the newest complete window.",
    ),
]
StoredDate = Annotated[
    dt.date | None, date_option("--date", "The date of a stored run. By default, the newest.")
]
Markdown = Annotated[
    Path | None,
    typer.Option(
        _MARKDOWN,
        metavar="FILE",
        help="Also write the output to this .md file, for a pull request or a chat.",
        show_default=False,
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts. Remarks go to standard error.")]


def verbose_option(additions: str) -> object:
    return typer.Option("--verbose", "-v", help=f"Also print {additions}.")
