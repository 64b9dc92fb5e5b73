"""Some rows of a log as text, and what each of their columns holds."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from eval_core.common.clean_ids import USUAL_MARKERS
from eval_core.common.sqlfiles import fetch, identifier, literal, statement
from eval_core.errors import InputError
from eval_core.readers.column_names import numbered
from eval_core.readers.logs import is_nested
from eval_core.readers.parsing.scans import Scan
from eval_core.readers.parsing.times import AmbiguousOrderError, time_reading

MOST_ROWS = 200_000
_MOST_CELLS = 4_000_000
_EXCEPTIONS = 0.1  # per key, as where a device is shared or a title is corrected
_TABLE = "sampled_rows"


@dataclass(frozen=True)
class Column:
    """What one column of the sample holds."""

    name: str
    rows: int  # of the sample
    filled: int  # rows that have a value
    distinct: int
    commonest: int  # rows that have the commonest value
    numbers: int  # rows that have a number
    zeros: int
    fractions: int
    lowest: float | None
    highest: float | None

    @property
    def is_mostly_filled(self) -> bool:
        return self.filled_share >= 0.5

    @property
    def filled_share(self) -> float:
        return self.filled / self.rows

    @property
    def identified_share(self) -> float:
        """The share of rows with an id. A value in most rows, such as 0 or "guest", stands for none."""
        placeholders = self.commonest if self.commonest > self.rows / 2 else 0
        return (self.filled - placeholders) / self.rows

    @property
    def is_numeric(self) -> bool:
        """Whether it holds numbers, but for a stray cell."""
        return self.numbers > 0.99 * self.filled


class Sample:
    """The first rows of a log's newest files. The columns are those of the first file, less the nested ones."""

    def __init__(self, scans: Sequence[Scan]) -> None:
        self.name = scans[0].name
        self.types = scans[0].columns  # as the file has them
        self.has_header = list(self.types)[:1] != numbered(1)
        self._connection = scans[0].connection
        self._names = [name for name, kind in self.types.items() if not is_nested(kind)]
        if not self._names:
            raise InputError(
                f"{self.name}: every column is nested. Write [log] with a `query` that flattens it."
            )
        self.rows = self._fill_table(scans)
        self.scan = Scan(self._connection, self.name, _TABLE)

    @cached_property
    def columns(self) -> dict[str, Column]:
        """The columns that hold anything, in the file's order."""
        columns = map(self._describe, self._names)
        return {column.name: column for column in columns if column.filled}

    def distinct(self, *names: str, having: str | None = None) -> int:
        """Count the combinations of values, in the rows that have them all and a value in `having`."""
        cells = ", ".join(map(identifier, dict.fromkeys(names)))
        are_filled = " and ".join(f"{identifier(name)} is not null" for name in (*names, having) if name)
        query = f"select count(*) from (select distinct {cells} from {_TABLE} where {are_filled})"
        return int(self.scan.value(query))

    def further_values(self, name: str, *keys: str) -> int:
        """Count the column's values within each combination of the keys, beyond the first."""
        return self.distinct(*keys, name) - self.distinct(*keys, having=name)

    def determines(self, key: str, name: str) -> bool:
        """Return whether each key has one value in the column, but for a few exceptions."""
        return self.further_values(name, key) <= _EXCEPTIONS * self.distinct(key, having=name)

    def describes(self, name: str, key: str) -> bool:
        """Return whether the column is an attribute of the key: keys come back, and with the same value."""
        comes_back = self.columns[name].filled >= 2 * self.distinct(key, having=name) > 0
        return comes_back and self.determines(key, name)

    def counts(self, name: str, having: str | None = None) -> dict[str, int]:
        """Return the rows of each value, commonest first, among those with a value in `having`."""
        are_filled = f"{identifier(name)} is not null and {identifier(having or name)} is not null"
        query = f"select {identifier(name)}, count(*) from {_TABLE} where {are_filled} group by 1 order by 2 desc, 1"
        return dict(self._connection.execute(query).fetchall())

    @contextmanager
    def without_placeholder(self, name: str) -> Iterator[None]:
        """Empty the cells of an id column that hold a placeholder, if it has one, while the block lasts."""
        column = self.columns[name]
        cell = identifier(name)
        self._connection.begin()
        try:
            if column.identified_share < column.filled_share:
                placeholder = next(iter(self.counts(name)))
                self._connection.execute(f"update {_TABLE} set {cell} = null where {cell} = ?", [placeholder])
            yield
        finally:
            self._connection.rollback()

    def holds_times(self, name: str) -> bool:
        try:
            reading = time_reading(self.scan, name, None, "UTC")
        except InputError as error:
            return isinstance(error, AmbiguousOrderError)
        return self.mostly(name, f"({reading.sql}) is not null")

    def mostly(self, name: str, condition: str) -> bool:
        """Return whether the SQL condition holds in most of the first rows that have a value in the column."""
        rows = f"from {_TABLE} where {identifier(name)} is not null limit 1000"
        return bool(self.scan.value(f"select count(*) filter ({condition}) > count(*) / 2 from ({rows})"))

    def lies_within(self, name: str, times: str, other_times: str) -> bool:
        """Return whether most of a column's times, given as SQL, fall in the years that the others span."""
        first, last = self.scan.value(
            f"select [min(year({other_times})), max(year({other_times}))] from {_TABLE}"
        )
        return first is not None and self.mostly(name, f"year({times}) between {first} and {last}")

    def time_sql(self, name: str) -> str | None:
        """Return SQL for the column as times, if it can be read so without a setting."""
        try:
            return time_reading(self.scan, name, None, "UTC").sql
        except InputError:
            return None

    def in_sql(self, name: str) -> str:
        """Return a column's name for SQL that people read, in quotes only where it needs them."""
        is_keyword = self.scan.value("select lower(?) in (select keyword_name from duckdb_keywords())", name)
        return name if name.isidentifier() and not is_keyword else identifier(name)

    def first_row(self) -> str:
        [cells] = self._connection.execute(f"from {_TABLE} limit 1").fetchall()
        return " | ".join((cell or "")[:30] for cell in cells[:12])

    def _fill_table(self, scans: Sequence[Scan]) -> int:
        """Copy rows until there are enough, and return their number."""
        columns = ", ".join(f"{identifier(name)} varchar" for name in self._names)
        self._connection.execute(f"create temp table {_TABLE} ({columns})")
        wanted = min(MOST_ROWS, _MOST_CELLS // len(self._names))
        copied = 0
        for scan in scans:
            cells = ", ".join(_cell(name) if name in scan.columns else "null" for name in self._names)
            rows = f"from {scan.rows()} where not ({scan.is_filler()}) limit {wanted - copied}"
            copied += scan.value(f"insert into {_TABLE} select {cells} {rows}")
        return copied

    def _describe(self, name: str) -> Column:
        query = statement("survey/column", column=identifier(name), rows=_TABLE)
        return Column(name, self.rows, **fetch(self._connection, query).row(0, named=True))


def _cell(name: str) -> str:
    """Return SQL for a cell as text, which is null where the cell says that there is no value."""
    text = f"trim({identifier(name)}::varchar)"
    # -1 may be a quantity or a rating here, and no id.
    markers = ", ".join(literal(marker) for marker in ("", *USUAL_MARKERS) if marker != "-1")
    return f"case when {text} not in ({markers}) then {text} end"
