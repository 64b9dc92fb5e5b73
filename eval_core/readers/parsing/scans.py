"""A file of any format, as rows that DuckDB can select from. DuckDB guesses nothing about them."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb

from eval_core.common.sqlfiles import Connection, exact_path, identifier, literal
from eval_core.errors import InputError
from eval_core.readers.parsing.notations import notation_of
from eval_core.readers.sources.file import File

SAMPLE_ROWS = 2_000
MAX_MALFORMED_ROWS = 100_000


@dataclass(frozen=True)
class Malformed:
    """A row that could not be read."""

    line: int  # the row, in a file without lines
    reason: str
    text: str | None = None


@dataclass
class Scan:
    """Rows of a typed file. Text formats refine how rows are placed and which are malformed."""

    connection: Connection
    name: str
    reader: str  # a call of a table function
    partitions: dict[str, str | None] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)  # the file's own columns

    row_word = "row"
    is_delimited = False

    def __post_init__(self) -> None:
        self.types = self.types or column_types(self.connection, self.reader)
        in_file = {column.lower() for column in self.types}
        self.partitions = {key: value for key, value in self.partitions.items() if key.lower() not in in_file}

    @property
    def columns(self) -> dict[str, str]:
        return self.types | dict.fromkeys(self.partitions, "VARCHAR")

    def rows(self, *, noting_malformed: bool = False) -> str:
        """Return SQL for the rows. The one full read should be `noting_malformed`, before a call of `malformed`."""
        constants = [
            f"{'null::varchar' if value is None else literal(value)} as {identifier(key)}"
            for key, value in self.partitions.items()
        ]
        return f"(select {', '.join(['*', *constants])} from {self._reader(noting_malformed)})"

    def value(self, query: str, *parameters: object) -> Any:
        """Return the one value that a query gives."""
        return self.connection.execute(query, parameters).fetchall()[0][0]

    def cell(self, column: str) -> str:
        """Return SQL for a column's value."""
        return identifier(column)

    def sample(self, column: str, condition: str = "true") -> list[str]:
        """Return the column's first values that are not blank, as text called `cell` in the condition."""
        cells = f"select trim({identifier(column)}::varchar) as cell from {self.rows()}"
        query = f"from ({cells}) where cell <> '' and {condition} limit {SAMPLE_ROWS}"
        return [cell for (cell,) in self.connection.execute(query).fetchall()]

    def number(self, column: str, decimal: str | None) -> str:
        """Return SQL for a column's value as a double, which is null for NaN and for text that is no number."""
        cell = identifier(column)
        if self.columns[column] != "VARCHAR":
            return f"nullif(try_cast({cell} as double), 'nan')"
        if notation := notation_of(self._numbers_with_commas(column), decimal):
            with_point = f"replace(regexp_replace({cell}, {literal(notation.grouping)}, '', 'g'), ',', '.')"
            cell = f"case when regexp_matches(trim({cell}), {literal(notation.form)}) then {with_point} else {cell} end"
        return f"nullif(try_cast({cell} as double), 'nan')"

    def is_filler(self) -> str:
        """Return SQL that is true for a row that holds no data."""
        return "false"

    def malformed(self) -> list[Malformed]:
        """Return the rows that the last full read could not split into columns."""
        return []

    def lines(self, rows: Collection[int]) -> dict[int, int]:
        """Return where rows, counted from 0, are in the file. This may read the file again."""
        return {row: row + 1 for row in rows}

    def texts(self, lines: Collection[int]) -> dict[int, str]:
        """Return lines as they are written, in a file that has lines."""
        return {}

    def place(self, row: int) -> str:
        return f"{self.name}, {self.row_word} {self.lines([row]).get(row, row + 1)}"

    def refuse_malformed(self) -> None:
        if malformed := self.malformed():
            first = malformed[0]
            raise InputError(f"{self.name}, {self.row_word} {first.line}: {first.reason}. Fix or remove it.")

    def _numbers_with_commas(self, column: str) -> list[str]:
        return self.sample(column, "contains(cell, ',')")

    def _reader(self, noting_malformed: bool) -> str:
        return self.reader


def column_types(connection: Connection, rows: str) -> dict[str, str]:
    return {name: sql_type for name, sql_type, *_ in connection.execute(f"describe from {rows}").fetchall()}


def parquet_reader(path: Path | str) -> str:
    return f"read_parquet({exact_path(path)}, hive_partitioning = false)"


def int96_columns(connection: Connection, path: Path | str) -> list[str]:
    """Return the Parquet columns in Spark's default type for times, which are in UTC but do not say so."""
    query = f"select name from parquet_schema({exact_path(path)}) where type = 'INT96'"
    return [name for (name,) in connection.execute(query).fetchall()]


def parquet_scan(connection: Connection, file: File) -> Scan:
    """Return the rows of a local Parquet file, with its INT96 times marked as UTC."""
    scan = Scan(connection, file.name, parquet_reader(file.location), file.partitions)
    if not any("TIMESTAMP" in sql_type for sql_type in scan.types.values()):
        return scan
    in_utc = set(int96_columns(connection, file.location))
    zoned_types = {column: _with_zones(column, sql_type, in_utc) for column, sql_type in scan.types.items()}
    casts = [
        f"{identifier(column)}::{sql_type} as {identifier(column)}"
        for column, sql_type in zoned_types.items()
        if sql_type != scan.types[column]
    ]
    reader = f"(select * replace ({', '.join(casts)}) from {scan.reader})"
    return Scan(connection, file.name, reader, file.partitions) if casts else scan


def _with_zones(column: str, sql_type: str, in_utc: set[str]) -> str:
    """Return the type with a zone on those of its times, at any depth, whose names are `in_utc`."""
    if column in in_utc or "element" in in_utc:
        sql_type = re.sub(r"^TIMESTAMP(_NS)?(?=\[|$)", "TIMESTAMPTZ", sql_type)
    field = r'([^\s("]+)("? )TIMESTAMP(?:_NS)?(?=[,)])'
    return re.sub(
        field, lambda found: f"{found[1]}{found[2]}TIMESTAMPTZ" if found[1] in in_utc else found[0], sql_type
    )


@contextmanager
def refusing_sql_errors(subject: str, remedy: str) -> Iterator[None]:
    """Turn DuckDB's errors about a user's file or SQL into `InputError`. Faults of the machine pass through."""
    try:
        yield
    except (duckdb.OutOfMemoryException, duckdb.FatalException, duckdb.InterruptException):
        raise
    except duckdb.Error as error:
        if "No space left" in str(error) or "Could not write" in str(error):
            raise
        cause = " ".join(re.split(r"\n\n|\nLINE|\nPossible", str(error))[0].split())
        raise InputError(f"{subject}: {cause[:400].rstrip('.')}. {remedy}") from error
