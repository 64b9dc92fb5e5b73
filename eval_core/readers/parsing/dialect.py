"""The separator, title lines and header of delimited text, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from eval_core.readers.names import USUAL_NAMES, numbered, plain
from eval_core.readers.options import FileOptions

MAX_LINE_BYTES = 2_000_000
MAX_COLUMNS = 2_000
_SEPARATORS = ("\t", "::", ";", "|", ",")
_SAMPLE_ROWS = 200
_TITLE_ROWS = 30
_FIGURE = re.compile(r"[-+]?[.,]?\d[-+\d.,:/ TZe]*")
_ESCAPED_QUOTE = re.compile(r'\\"(?![",;|\t\n])')
_ID_NAME = re.compile(r"(?i:(.*[_ ])?ids?)|[a-z]+I[dD]")

Row = list[str]


@dataclass(frozen=True)
class Dialect:
    separator: str
    columns: list[str]
    header: Row | None  # as written
    skip: int  # rows before the data
    backslashes: bool = False  # a quote inside quotes is \", as Spark writes it, and not ""

    @property
    def quote(self) -> str:
        return _quote(self.separator)


def split_rows(lines: Iterable[str], separator: str, backslashes: bool) -> Iterator[tuple[int, Row]]:
    """Each row's cells, and the line on which it starts."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_BYTES))
    if not _quote(separator):
        for number, line in enumerate(lines, 1):
            yield number, line.rstrip("\n").split(separator) if line != "\n" else []
        return
    escape = "\\" if backslashes else None
    reader = csv.reader(lines, delimiter=separator, escapechar=escape, skipinitialspace=separator != " ")
    number = 1
    for row in reader:
        yield number, row
        number = reader.line_num + 1


def detect_dialect(lines: list[str], options: FileOptions) -> Dialect:
    """
    >>> detect_dialect(["Sales, March\\n", "user;item\\n", "1;2\\n"], FileOptions())
    Dialect(separator=';', columns=['user', 'item'], header=['user', 'item'], skip=2, backslashes=False)
    """
    known = USUAL_NAMES | {plain(name) for name in options.columns.values() if isinstance(name, str)}
    backslashes = any(_ESCAPED_QUOTE.search(line) for line in lines if "::" not in line)
    readings = {
        separator: [row for _, row in islice(split_rows(lines, separator, backslashes), _SAMPLE_ROWS)]
        for separator in ([options.separator] if options.separator else _SEPARATORS)
    }
    separator = max(readings, key=lambda separator: _fit(readings[separator], known))
    rows = readings[separator]
    width, _ = _usual_width(rows)
    start, named = _best_header(rows, known)
    # A row of data may hold words such as "click" or "product", and must not hide the rows above it.
    is_header = named > 1 if width > 1 else any(map(_ID_NAME.fullmatch, rows[start]))
    if (
        not is_header
        or options.header is False
        or (options.by_position and any(map(_FIGURE.fullmatch, rows[start])))
    ):
        start = _first_below_title(rows, width)
        is_header = _looks_like_header(rows[start:], known)
    if is_header if options.header is None else options.header:
        return Dialect(separator, _column_names(rows[start], width), rows[start], start + 1, backslashes)
    return Dialect(separator, numbered(width), None, start, backslashes)


def _quote(separator: str) -> str:
    return '"' if len(separator) == 1 else ""


def _filled(row: Row) -> Row:
    return [cell.strip() for cell in row if cell.strip()]


def _usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells, and the share of rows that have it."""
    widths = Counter(len(row) for row in rows if _filled(row)) or Counter([1])
    width = max(widths, key=lambda width: (widths[width], width))
    return width, widths[width] / widths.total()


def _best_header(rows: list[Row], known: frozenset[str]) -> tuple[int, int]:
    """The first row with the most known column names, and how many those are."""
    named = [len({plain(cell[:100]) for cell in row} & known) for row in rows[:_TITLE_ROWS]]
    return named.index(max(named)), max(named)


def _fit(rows: list[Row], known: frozenset[str]) -> tuple[int, bool, float, int]:
    width, share = _usual_width(rows)
    start, named = _best_header(rows, known)
    return named if len(rows[start]) > 1 else 0, width > 1, round(share, 1), width


def _first_below_title(rows: list[Row], width: int) -> int:
    def is_title(row: Row) -> bool:
        cells = _filled(row)
        return not cells or (width > 1 and len(cells) == 1 and not _FIGURE.fullmatch(cells[0]))

    return next((index for index, row in enumerate(rows) if not is_title(row)), 0)


def _looks_like_header(rows: list[Row], known: frozenset[str]) -> bool:
    """Whether the first row has no figure, and either a name for a column or words above figures."""
    first, below = _filled(rows[0]), rows[1:20]
    if any(_FIGURE.fullmatch(cell) for cell in first):
        return False
    if any(plain(cell) in known or _ID_NAME.fullmatch(cell) for cell in first):
        return True
    return len(first) > 1 and any(_FIGURE.fullmatch(cell) for row in below for cell in _filled(row))


def _column_names(header: Row, width: int) -> list[str]:
    """Names that are not blank and, as DuckDB needs, differ by more than case."""
    while len(header) > width and not header[-1].strip():
        header = header[:-1]
    names: dict[str, str] = {}
    for position, cell in enumerate(header, 1):
        name = cell.strip() or f"unnamed{position}"
        while name.lower() in names:
            name += "_"
        names[name.lower()] = name
    return list(names.values())
