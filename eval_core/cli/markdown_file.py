"""The file that `--markdown` names."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from eval_core.cli.blocks import Block, Grid, GridRow, Line
from eval_core.cli.output import visible
from eval_core.common.markdown import inert
from eval_core.errors import InputError

_SUFFIXES = ("", ".md", ".markdown", ".txt")  # A CI system's file for a job's summary has none.
_UNFINISHED = Line("nightrank has not finished, so there is no answer. See its log.", "bold")


@contextmanager
def markdown_file(file: Path | None) -> Iterator[None]:
    """Replace whatever answer the file holds before the work starts, and write any refusal into it."""
    withdraw_answer(file)
    try:
        yield
    except InputError as error:
        write_markdown(file, [error_line(str(error))])
        raise


def withdraw_answer(file: Path | None) -> None:
    """Say in the file that there is no answer, so that an earlier one is not taken for this command's."""
    if file and file.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{file} must end in .md, so that --markdown cannot replace another kind of file.")
    if file and not (file.is_fifo() or file.is_char_device()):
        write_markdown(file, [_UNFINISHED])


def write_markdown(file: Path | None, blocks: Iterable[Block]) -> None:
    """Write the blocks, if a file was asked for."""
    if not file:
        return
    text = "\n\n".join(filter(None, map(_as_markdown, blocks)))
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{text}\n", encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise InputError(f"{file} cannot be written: {error.strerror}. Name another file.") from None


def error_line(message: str) -> Line:
    return Line(f"Error: {message}", "bold")


def _as_markdown(block: Block) -> str:
    return _text(block.text, block.style) if isinstance(block, Line) else _table(block)


def _table(grid: Grid) -> str:
    def line(row: GridRow) -> str:
        return f"| {' | '.join(_text(cell, row.style) for cell in row.cells)} |"

    alignments = [":--" if place in grid.left else "--:" for place in range(len(grid.headers))]
    return "\n".join([line(GridRow(grid.headers)), f"| {' | '.join(alignments)} |", *map(line, grid.rows)])


def _text(text: str, style: str) -> str:
    shown = inert(visible(text).strip("\n").rstrip())
    return f"**{shown}**" if shown and "bold" in style else shown
