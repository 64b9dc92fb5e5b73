"""An answer as lines and tables, which the terminal and a Markdown file both show."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from eval_core.cli.output import print_table, safe_text, say


class Line(NamedTuple):
    text: str = ""
    style: str = ""


class GridRow(NamedTuple):
    cells: Sequence[str]
    style: str = ""


class Grid(NamedTuple):
    """A table, right-aligned except for the columns in `left`."""

    headers: Sequence[str]
    rows: Sequence[GridRow]
    left: Collection[int] = (0,)

    @classmethod
    def of(
        cls, headers: Sequence[str], rows: Iterable[Sequence[str]], left: Collection[int] = (0,)
    ) -> "Grid":
        return cls(headers, list(map(GridRow, rows)), left)


Block = Line | Grid


def show(blocks: Iterable[Block]) -> None:
    """Print them on standard output."""
    for block in blocks:
        if isinstance(block, Line):
            say(block.text, block.style)
        else:
            rows = ([safe_text(cell, row.style) for cell in row.cells] for row in block.rows)
            print_table(block.headers, rows, block.left)
