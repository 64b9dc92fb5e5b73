"""Find the separator, title lines and header of delimited text, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Literal

from eval_core.common.clean_ids import MISSING
from eval_core.common.spelling import normalised_name
from eval_core.errors import InputError
from eval_core.readers.column_names import USUAL_NAMES, numbered
from eval_core.readers.file_options import FileOptions

MAX_LINE_BYTES = 2_000_000
MAX_COLUMNS = 2_000
_SEPARATORS = ("\t", "::", ";", "|", ",")
SAMPLE_LINES = 200
_TITLE_ROWS = 30
_FIGURE = re.compile(r"[-+]?[.,]?\d[-+\d.,:/ TZe]*")
_ESCAPED_QUOTE = re.compile(r'\\"(?![",;|\t\n])')
_TEXT_AFTER_QUOTE = re.compile(r'(^|\t)"(?:[^"\t\\]|"")*+" *+[^\t\n]')
_NUMERIC_ROLES = ("rank", "score", "grade", "value", "time", "position", "reward", "propensity")
_ID_NAME = re.compile(r"(?i:(.*[_ ])?ids?)|[a-z]+I[dD]")

Row = list[str]
# The formats that fix their own columns. The first two are TREC's.
Standard = Literal["run", "qrels", "svmlight"]


@dataclass(frozen=True)
class Dialect:
    """How a delimited file splits into rows and columns."""

    separator: str
    columns: list[str]
    header: Row | None  # as written
    skip: int  # rows before the data
    backslashes: bool = False  # a quote inside quotes is \", as Spark writes it, and not ""
    quote: str = '"'  # empty where quotes are ordinary characters
    standard: Standard | None = None


def split_rows(
    lines: Iterable[str], separator: str, quote: str, backslashes: bool
) -> Iterator[tuple[int, Row]]:
    """Yield the line on which each row starts, and its cells."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_BYTES))
    if not quote:
        for number, line in enumerate(lines, 1):
            yield number, line.rstrip("\n").split(separator) if line != "\n" else []
        return
    escape = "\\" if backslashes else None
    reader = csv.reader(lines, delimiter=separator, escapechar=escape, skipinitialspace=separator != " ")
    number = 1
    for row in reader:
        yield number, row
        number = reader.line_num + 1


def detect_dialect(lines: list[str], options: FileOptions, name: str = "") -> Dialect:
    """Return the dialect of the file `name`, given its first lines.

    >>> dialect = detect_dialect(["Sales, March\\n", "user;item\\n", "1;2\\n"], FileOptions())
    >>> dialect.separator, dialect.columns, dialect.skip
    (';', ['user', 'item'], 2)
    """
    known = USUAL_NAMES | {
        normalised_name(column) for column in options.columns.values() if isinstance(column, str)
    }
    backslashes = any(_ESCAPED_QUOTE.search(line) for line in lines if "\\" in line and "::" not in line)

    @cache
    def split(separator: str) -> list[Row]:
        rows = split_rows(lines, separator, _quote(separator, lines), backslashes)
        return [row for _, row in islice(rows, SAMPLE_LINES)]

    separator = options.separator or max(_SEPARATORS, key=lambda separator: _fit(split(separator), known))
    if not options.separator and _usual_width(split(separator))[0] == 1:
        separator = " " if _are_columns(split(" "), known, options) else separator
    rows = split(separator)
    quote = _quote(separator, lines)
    width, _ = _usual_width(rows)
    start, named = _best_header(rows, known)
    # A row of data may hold words such as "click" or "product", and must not hide the rows above it.
    lines_end_in_separator = all(not row[-1].strip() for row in rows if row)
    filled = width - 1 if lines_end_in_separator else width
    is_header = named > 1 if filled > 1 else any(map(_ID_NAME.fullmatch, rows[start]))
    if (
        not is_header
        or options.header is False
        or (options.by_position and any(map(_FIGURE.fullmatch, rows[start])))
    ):
        start = _first_below_title(rows, filled)
        is_header = _looks_like_header(rows[start:], known)
    if is_header and options.header is None and options.by_position:
        is_header = _is_header_by_position(name, rows[start:], options)
        start = start if is_header else _first_below_title(rows, filled)
    if options.header is not None:
        is_header = options.header
    if is_header:
        return Dialect(
            separator, _column_names(rows[start], width), rows[start], start + 1, backslashes, quote
        )
    return Dialect(separator, numbered(width), None, start, backslashes, quote)


def _quote(separator: str, lines: list[str]) -> str:
    """Return the quote character, or none where a cell such as `"Big" Band` shows unquoted tab-separated text."""
    is_unquoted = separator == "\t" and any(_TEXT_AFTER_QUOTE.search(line) for line in lines if '"' in line)
    return "" if is_unquoted or len(separator) > 1 else '"'


def _are_columns(rows: list[Row], known: frozenset[str], options: FileOptions) -> bool:
    """Return whether rows split at spaces have the columns that a header or the positions call for."""
    width, share = _usual_width(rows)
    last = max((column for column in options.columns.values() if isinstance(column, int)), default=0)
    return share == 1 and (1 < last <= width or _best_header(rows[:1], known)[1] > 1)


def _is_header_by_position(name: str, rows: list[Row], options: FileOptions) -> bool:
    """Return whether a first row of words is a header, by its cells at the given positions, or raise."""
    if len({normalised_name(cell) for cell in rows[0]} & USUAL_NAMES) == len(rows[0]) > 1:
        return True
    is_data = False
    for role, position in options.columns.items():
        if isinstance(position, int) and 0 < position <= len(rows[0]):
            first, *below = (row[position - 1].strip() for row in rows if len(row) >= position)
            is_word = first not in ("", *MISSING) and not re.search(r"\d", first)
            if first not in below and (normalised_name(first) in USUAL_NAMES or _ID_NAME.fullmatch(first)):
                return True
            if role in _NUMERIC_ROLES and is_word and any(re.search(r"\d", cell) for cell in below):
                return True
            is_data |= re.sub(r"\d+", "0", first) in {re.sub(r"\d+", "0", cell) for cell in below}
    if is_data:
        return False
    raise InputError(
        f"{name}: the first row, {', '.join(rows[0])[:80]}, could be a header or data. "
        "Say which with header = true or header = false."
    )


def _filled(row: Row) -> Row:
    return [cell.strip() for cell in row if cell.strip()]


def _usual_width(rows: list[Row]) -> tuple[int, float]:
    """Return the commonest number of cells, and the share of rows that have it."""
    widths = Counter(len(row) for row in rows if any(map(str.strip, row))) or Counter([1])
    width = max(widths, key=lambda width: (widths[width], width))
    return width, widths[width] / widths.total()


def _best_header(rows: list[Row], known: frozenset[str]) -> tuple[int, int]:
    """Return the first row with the most known column names, and how many those are."""
    named = [len({normalised_name(cell[:100]) for cell in row} & known) for row in rows[:_TITLE_ROWS]]
    return named.index(max(named)), max(named)


def _fit(rows: list[Row], known: frozenset[str]) -> tuple[int, bool, float, int]:
    """Return a sort key for a separator: known names in the header first, then evenness, then width."""
    width, share = _usual_width(rows)
    start, named = _best_header(rows, known)
    return named if len(rows[start]) > 1 else 0, width > 1, round(share, 1), width


def _first_below_title(rows: list[Row], width: int) -> int:
    def is_title(row: Row) -> bool:
        cells = _filled(row)
        return not cells or (width > 1 and len(cells) == 1 and not _FIGURE.fullmatch(cells[0]))

    return next((index for index, row in enumerate(rows) if not is_title(row)), 0)


def _looks_like_header(rows: list[Row], known: frozenset[str]) -> bool:
    """Return whether the first row has no figure, and either a name for a column or words above figures."""
    first = _filled(rows[0])
    below = rows[1:20]
    if any(_FIGURE.fullmatch(cell) for cell in first):
        return False
    if any(normalised_name(cell) in known or _ID_NAME.fullmatch(cell) for cell in first):
        return True
    return len(first) > 1 and any(_FIGURE.fullmatch(cell) for row in below for cell in _filled(row))


def _column_names(header: Row, width: int) -> list[str]:
    """Return names that are not blank and, as DuckDB needs, differ by more than case."""
    while len(header) > width and not header[-1].strip():
        header = header[:-1]
    names: dict[str, str] = {}
    for position, cell in enumerate(header, 1):
        name = cell.strip() or f"unnamed{position}"
        while name.lower() in names:
            name += "_"
        names[name.lower()] = name
    return list(names.values())
