"""Read delimited text as columns of text, with the line and the reason for each row that does not split."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TypeVar

from eval_core.common.sqlfiles import Connection, exact_path, identifier, literal, statement
from eval_core.errors import InputError
from eval_core.readers.parsing.dialect import MAX_COLUMNS, MAX_LINE_BYTES, Dialect, split_rows
from eval_core.readers.parsing.scans import MAX_MALFORMED_ROWS, Malformed, Scan
from eval_core.readers.sources.file import File

T = TypeVar("T")

_REASONS = {
    "MISSING COLUMNS": "the row has fewer than {width} fields",
    "TOO MANY COLUMNS": "the row has more than {width} fields",
    "UNQUOTED VALUE": "a quote is not closed",
    "INVALID ENCODING": "the row has bytes that are not UTF-8",
    "LINE SIZE OVER MAXIMUM": f"the line is longer than the limit of {MAX_LINE_BYTES:,} bytes",
}


class DelimitedScan(Scan):
    row_word = "line"
    is_delimited = True

    def __init__(self, connection: Connection, file: File, path: Path, dialect: Dialect) -> None:
        if len(dialect.columns) > MAX_COLUMNS:
            raise InputError(
                f"{file.name}: the file has more than the limit of {MAX_COLUMNS:,} columns. Export fewer columns."
            )
        self.path = path
        self.dialect = dialect
        self._rejected: set[int] = set()  # DuckDB's numbers, which count a row of several lines once
        super().__init__(
            connection, file.name, "", file.partitions, dict.fromkeys(dialect.columns, "VARCHAR")
        )

    def cell(self, column: str) -> str:
        """Return SQL for a cell without its padding. Testing for padding is much faster than always trimming."""
        cell = identifier(column)
        return f"case when {cell} < '!' or suffix({cell}, ' ') then nullif(trim({cell}), '') else {cell} end"

    def is_filler(self) -> str:
        """Return SQL that is true for an empty row, and for a header repeated where files were concatenated."""
        cells = [identifier(column) for column in self.dialect.columns]
        # The first cell nearly always settles it, and then the others need not be looked at.
        blank = f"trim(concat({', '.join(cells)})) = ''"
        cases = f"when {cells[0]} is null or {cells[0]} < '!' then {blank}"
        if header := self.dialect.header:
            same = [
                f"coalesce({cell}, '') = {literal(name)}" for cell, name in zip(cells, header, strict=False)
            ]
            cases = f"when {same[0]} then {' and '.join(same)} or {blank} {cases}"
        return f"case {cases} else false end"

    def malformed(self) -> list[Malformed]:
        rejects = self.connection.execute(statement("load/rejects")).fetchall()
        self.connection.execute("drop table temp.reject_errors; drop table temp.reject_scans")
        self._rejected = {number for number, _, _ in rejects}
        rejects = [reject for reject in rejects if reject[2].strip(f" \t\n{self.dialect.separator}")]
        for number, kind, text in rejects:
            # After either fault there is no telling how many rows went with it.
            if kind == "LINE SIZE OVER MAXIMUM" or (kind == "UNQUOTED VALUE" and "\n" in text.strip()):
                line = self._starts([number]).get(number, number)
                raise InputError(f"{self.name}, line {line}: {self._reason(kind)}. Fix or remove it.")
        starts = self._starts([number for number, _, _ in rejects])
        return [
            Malformed(starts.get(number, number), self._reason(kind), text.strip("\n"))
            for number, kind, text in rejects
        ]

    def lines(self, rows: Collection[int]) -> dict[int, int]:
        keeps_blanks = len(self.types) == 1
        accepted = (
            line
            for number, (line, cells) in enumerate(self._split(), 1)
            if number > self.dialect.skip and number not in self._rejected and (cells or keeps_blanks)
        )
        return pick(accepted, rows)

    def texts(self, lines: Collection[int]) -> dict[int, str]:
        return read_lines(self.path, lines)

    def _numbers_with_commas(self, column: str) -> list[str]:
        # Between commas such numbers are rare, and not worth a search of the whole file.
        return self.sample(column) if self.dialect.separator == "," else super()._numbers_with_commas(column)

    def _starts(self, numbers: list[int]) -> dict[int, int]:
        return pick((line for line, _ in self._split()), numbers, start=1)

    def _split(self) -> Iterator[tuple[int, list[str]]]:
        with self.path.open(encoding="utf-8", errors="replace") as text:
            lines = iter(lambda: text.readline(MAX_LINE_BYTES), "")
            yield from split_rows(lines, self.dialect.separator, self.dialect.quote, self.dialect.backslashes)

    def _reason(self, kind: str) -> str:
        return _REASONS.get(kind, kind.lower()).format(width=len(self.types))

    def _reader(self, noting_malformed: bool) -> str:
        noting = f"store_rejects = true, rejects_limit = {MAX_MALFORMED_ROWS}"
        return statement(
            "load/read_delimited",
            path=exact_path(self.path),
            columns=", ".join(f"{literal(column)}: 'VARCHAR'" for column in self.dialect.columns),
            separator=literal(self.dialect.separator),
            quote=literal(self.dialect.quote),
            escape=literal("\\" if self.dialect.backslashes and self.dialect.quote else self.dialect.quote),
            skip=str(self.dialect.skip),
            max_line_size=str(MAX_LINE_BYTES),
            on_error=noting if noting_malformed else "ignore_errors = true",
        )


def read_lines(path: Path, lines: Collection[int]) -> dict[int, str]:
    with path.open(encoding="utf-8", errors="replace") as text:
        return {line: found.rstrip("\n") for line, found in pick(text, lines, start=1).items()}


def pick(lines: Iterator[T], wanted: Collection[int], start: int = 0) -> dict[int, T]:
    """Return the lines at the wanted places of a sequence, which is read no further than needed."""
    places = set(wanted)
    numbered = zip(range(start, max(places, default=-1) + 1), lines, strict=False)
    return {place: line for place, line in numbered if place in places}
