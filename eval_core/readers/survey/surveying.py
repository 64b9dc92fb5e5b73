"""Survey a log's files or table: guess from a sample of rows, and then count over whole files."""

import datetime as dt
import re
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from eval_core.common.spelling import normalised_name
from eval_core.common.sqlfiles import Connection, identifier
from eval_core.errors import InputError
from eval_core.readers.column_names import assign_roles, usual_columns, usual_names
from eval_core.readers.file_options import FileOptions
from eval_core.readers.parsing.opening import EmptyFileError, open_scan, scratch_connection
from eval_core.readers.parsing.scans import Scan, refusing_sql_errors
from eval_core.readers.parsing.times import AmbiguousOrderError, time_reading
from eval_core.readers.sources.file import File
from eval_core.readers.sources.paths import require_files, source_of
from eval_core.readers.survey.events import count_events, guess_event
from eval_core.readers.survey.filters import guess_where
from eval_core.readers.survey.guesses import Guess, Option
from eval_core.readers.survey.ratings import guess_value, unused_values
from eval_core.readers.survey.required import guess_required
from eval_core.readers.survey.sample import MOST_ROWS, Sample
from eval_core.readers.survey.visits import Visits, survey_visits

_FILES_LOOKED_AT = 30
_NEWEST_ROWS = 1_000_000
_MOST_OTHER_COLUMNS = 3  # that are offered for a role
_WEEK = 7


@dataclass
class Survey:
    """What `init` found out about a log."""

    columns: dict[str, Guess]  # by role
    positions: dict[str, int]  # by column, for a file without a header
    first_row: str
    where: Guess
    window_days: int
    visits: Visits
    title: str | None
    item_attributes: list[str]
    time_formats: tuple[str, ...]  # to choose from, where the data cannot
    events: dict[str, int]  # as spelled, commonest first
    ratings: tuple[float, float] | None  # the lowest and the highest
    query: str | None
    first_day: str | None = None  # of a log in a database


@dataclass
class _Totals:
    """What is counted over whole files, as it may be too rare for the sample."""

    roles: dict[str, str]
    events: Counter[str] = field(default_factory=Counter)
    ratings: list[float] = field(default_factory=list)  # each file's lowest and highest
    orders: list[tuple[str, ...]] = field(default_factory=list)  # of day and month, that each file allows
    days: list[dt.date] = field(default_factory=list)  # each file's first and last

    @property
    def span_days(self) -> int:
        """From the first day to the last, both included, or 0 if no time could be read."""
        return (max(self.days) - min(self.days)).days + 1 if self.days else 0

    def add(self, scan: Scan) -> None:
        names = assign_roles(scan.name, list(scan.columns), list(self.roles), [], self.roles)
        self._add_times(scan, names["time"])
        if "event" in names:
            self.events.update(count_events(scan, names["event"], names["item"]))
        if "value" in names:
            rating = scan.number(names["value"], None)
            self.ratings += _extremes(scan, f"case when isfinite({rating}) then {rating} end")

    def _add_times(self, scan: Scan, column: str) -> None:
        try:
            reading = time_reading(scan, column, None, "UTC")
        except AmbiguousOrderError as error:
            self.orders.append(error.formats)
        else:
            self.orders.append(())
            self.days += _extremes(scan, f"({reading.sql})::date")


def survey_log(path: str, table: str | None = None, sheet: str | None = None) -> Survey:
    """Survey the log's last files, in order of name, or the newest rows of a database's table."""
    if source_of(path).needs_query != bool(table):
        raise InputError(
            "A log in a database needs --table, as in --table events. Leave that option out for any other log."
        )
    if table:
        return _survey_table(path, table)
    files = require_files(path)
    return _survey_files(path, files, sheet=sheet, is_whole_log=len(files) <= _FILES_LOOKED_AT)


def _survey_table(path: str, table: str) -> Survey:
    def rows(query: str) -> list[File]:
        return require_files(path, query=query)

    time_guess = _survey_files(path, rows(f"select * from {table} limit {MOST_ROWS}")).columns["time"]
    time = time_guess.column
    time = time if re.fullmatch("[a-z_][a-z0-9_]*", time) else identifier(time)
    newest = f"select * from {table} where {time} is not null order by {time} desc limit {_NEWEST_ROWS}"
    survey = _survey_files(path, rows(newest))
    with TemporaryDirectory(prefix="nightrank-") as folder:
        [first] = rows(f"select min({time}) from {table}")
        earliest = pl.read_parquet(first.unpacked(Path(folder)).location, glob=False).item()
    first_day = re.match(r"\d{4}-\d\d-\d\d", str(earliest))
    if not first_day:
        raise InputError(
            f"{table}: the time column {time} holds {earliest}, which cannot be compared with a date. "
            "Name a view that turns it into a timestamp."
        )
    # The query fetches by this column, so no other can stand in for it.
    survey.columns["time"] = replace(time_guess, others=[])
    survey.query = f"select * from {table} where {time} >= {{start}} and {time} < {{end}}"
    survey.first_day = first_day[0]
    return survey


def _survey_files(
    path: str, files: list[File], *, sheet: str | None = None, is_whole_log: bool = False
) -> Survey:
    with (
        TemporaryDirectory(prefix="nightrank-") as folder,
        closing(scratch_connection(Path(folder))) as connection,
    ):
        scans, query = _open_newest(connection, files, sheet, Path(folder))
        if not scans:
            raise _empty(path)
        with refusing_sql_errors(path, "Fix the file, or write [log] by hand."):
            return _survey_scans(path, scans, query, is_whole_log=is_whole_log)


def _open_newest(
    connection: Connection, files: list[File], sheet: str | None, scratch: Path
) -> tuple[list[Scan], str | None]:
    """Return the rows of the last files that are not empty, and the query that flattens them, if one is needed."""
    scans: list[Scan] = []
    query = None
    for file in files[::-1][:_FILES_LOOKED_AT]:
        with suppress(EmptyFileError):
            scan = _scan_of(connection, file, query, sheet, scratch)
            if not scans:  # The newest file decides for all.
                query = _flattening_query(scan)
                if query:
                    scan = _scan_of(connection, file, query, sheet, scratch)
            scans.append(scan)
    return scans, query


def _scan_of(connection: Connection, file: File, query: str | None, sheet: str | None, scratch: Path) -> Scan:
    """Return a file's rows, which can be read for as long as the scratch folder lasts."""
    with open_scan(connection, file, FileOptions(query=query, sheet=sheet), scratch) as scan:
        return scan


def _flattening_query(scan: Scan) -> str | None:
    """Return a query for a file whose rows each hold one list of events or items."""
    lists = [column for column, kind in scan.types.items() if re.fullmatch(r"STRUCT\(.*\)\[\]", kind)]
    flat = [column for column in scan.types if column not in lists]
    if not lists or usual_columns(flat, "item"):
        return None
    nested = identifier((usual_columns(lists, "item") or lists)[0])
    return f"select * exclude ({nested}), unnest({nested}, recursive := true) from source"


def _survey_scans(path: str, scans: list[Scan], query: str | None, *, is_whole_log: bool) -> Survey:
    sample = Sample(scans)
    if not sample.rows:
        raise _empty(path)
    columns = _guess_columns(sample)
    roles = _chosen(columns)
    user = roles["user"]
    item = roles["item"]
    time = roles["time"]
    totals = _Totals(roles)
    for scan in scans:
        totals.add(scan)

    # A window needs as long a history before it.
    window_days = 1 if is_whole_log and 0 < totals.span_days < 2 * _WEEK else _WEEK
    visits = survey_visits(sample, user, item, time, window_days)
    columns["session"] = visits.session
    columns["id"] = _guess_event_id(sample, user, item, time)
    taken = _chosen(columns).values()
    unused = [] if "event" in roles else unused_values(sample, taken)
    free = [name for name in sample.columns if name not in taken]
    return Survey(
        columns=columns,
        positions={} if sample.has_header else {name: place for place, name in enumerate(sample.types, 1)},
        first_row=sample.first_row(),
        where=guess_where(sample, scans, unused, has_value=bool(totals.ratings)),
        window_days=window_days,
        visits=visits,
        title=_title(sample, free, item),
        item_attributes=[name for name in free if normalised_name(name) in usual_names("attribute")],
        time_formats=min(totals.orders, key=len),
        events=dict(totals.events.most_common()),
        ratings=(min(totals.ratings), max(totals.ratings)) if totals.ratings else None,
        query=query,
    )


def _guess_columns(sample: Sample) -> dict[str, Guess]:
    """Return a guess for each role that needs a column to itself."""
    columns = guess_required(sample)
    user = columns["user"].column
    item = columns["item"].column
    columns["event"] = guess_event(sample, _chosen(columns).values(), user, item)
    has_events = bool(columns["event"].column)
    columns["value"] = guess_value(sample, _chosen(columns).values(), item, has_events=has_events)
    taken = _chosen(columns).values()
    for guess in columns.values():
        free = [option for option in guess.others if option.value not in taken]
        guess.others = free[:_MOST_OTHER_COLUMNS]
    return columns


def _chosen(columns: dict[str, Guess]) -> dict[str, str]:
    """Return the column of each role that has one."""
    return {role: guess.column for role, guess in columns.items() if guess.column}


def _guess_event_id(sample: Sample, user: str, item: str, time: str) -> Guess:
    # A column such as event_id may number the kinds of event, and as an id it would then drop nearly all rows.
    named = usual_columns(list(sample.columns), "id")
    if named and sample.distinct(named[0]) >= sample.distinct(named[0], user, item, time):
        return Guess(Option(named[0]))
    return Guess()


def _title(sample: Sample, free: list[str], item: str) -> str | None:
    """Return the column of titles. A `name` that varies within most items is something else's."""
    named = usual_columns(free, "title")
    if named and sample.distinct(item, named[0]) < 2 * sample.distinct(item):
        return named[0]
    return None


def _extremes(scan: Scan, cell: str) -> list[Any]:
    """Return the lowest and the highest value of a SQL expression, or nothing if it has none."""
    extremes = scan.value(f"select [min(cell), max(cell)] from (select {cell} as cell from {scan.rows()})")
    return [value for value in extremes if value is not None]


def _empty(path: str) -> InputError:
    return InputError(f"{path}: the log is empty. Check the path.")
