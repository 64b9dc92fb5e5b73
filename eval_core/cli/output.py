"""Printing. Results go to standard output and all else to standard error. Users' text is never markup."""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from eval_core.common.figures import LARGE_VALUE

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
UNLIMITED = 1_000_000


def visible(text: str) -> str:
    """Return text with control characters spelled out, so that they cannot drive a terminal."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def safe_text(text: str, style: str = "") -> Text:
    """Return text that is no markup."""
    return Text(visible(text), style)


def say(text: str = "", style: str = "", *, stderr: bool = False) -> None:
    Console(stderr=stderr).print(safe_text(text, style), soft_wrap=True)


def print_error(message: str) -> None:
    Console(stderr=True).print(Text("Error: ", "bold red") + safe_text(message), soft_wrap=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=str, allow_nan=False))


def terminal_width() -> int:
    """Return the width that tables must fit. A pipe or a file has no limit."""
    console = Console()
    return console.width if console.is_terminal else UNLIMITED


def print_table(
    headers: Sequence[str], rows: Iterable[Sequence[str | Text]], left: Collection[int] = (0,)
) -> None:
    """Print a table, right-aligned except for the columns in `left`. No cell is ever cut short."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, header in enumerate(headers):
        table.add_column(safe_text(header), justify="left" if place in left else "right", no_wrap=True)
    for row in rows:
        table.add_row(*(safe_text(cell) if isinstance(cell, str) else cell for cell in row))
    console = Console(width=UNLIMITED)
    with console.capture() as captured:
        console.print(table)
    # Padding after the last cell would make a terminal wrap lines that fit.
    print(re.sub(r" +(\x1b\[0m)?$", r"\1", captured.get(), flags=re.MULTILINE), end="")


def number(value: float | None, *, signed: bool = False, beside: Iterable[float | None] = ()) -> str:
    """Return a value for a table: with four decimals, or with one if it or a value `beside` it is large."""
    if value is None:
        return ""
    sign = "+" if signed else ""
    largest = max(abs(other) for other in (value, *beside) if other is not None)
    places = 4 if largest < LARGE_VALUE else 1
    return f"{value:{sign}z,.{places}f}"


def numbers(by_model: Mapping[str, float | None]) -> dict[str, str]:
    """Return the values of one metric as cells that have the same number of decimals."""
    return {model: number(value, beside=by_model.values()) for model, value in by_model.items()}


def item_name(row: Mapping[str, Any]) -> str:
    """Return an item's id, with its title if it has one."""
    return f"{row['item_id'] or '(unknown)'} {row['title'] or ''}".rstrip()
