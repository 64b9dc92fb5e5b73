"""A database as a source: the result of one query or, for a log, a result for each day."""

import datetime as dt
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from weakref import finalize

import polars as pl

from eval_core.errors import InputError
from eval_core.hiding import hide_passwords
from eval_core.readers.sources.bounds import Bounds
from eval_core.readers.sources.connections import explaining_faults
from eval_core.readers.sources.database_files import seen_from
from eval_core.readers.sources.drivers import Driver, open_driver
from eval_core.readers.sources.fetched import Fetched
from eval_core.readers.sources.file import EMPTY, File, hash_of, unused_path
from eval_core.readers.sources.source import LogFetch, Source
from eval_core.readers.sources.variables import expand

_DAY = dt.timedelta(days=1)


class Database(Source):
    """The rows that `query` selects from the database at a URL."""

    needs_query = True

    def files(self) -> list[File]:
        query = _Query(self)
        if "{start}" in (self.query or ""):
            raise InputError(
                f"{self.name}: only the log is fetched a day at a time. Give any other input, such as [items], its "
                'own `path` and a `query` without {start}, as in query = "select * from products".'
            )
        return [_QueryResult(self.name, self.name, query, is_queried=True)]

    def log_files(self, fetch: LogFetch) -> list[File]:
        """Return a file for each day."""
        query = _Query(self, fetch.scratch)
        if not fetch.first_day or not all(bound in (self.query or "") for bound in ("{start}", "{end}")):
            raise InputError(
                f"{self.name} is fetched a day at a time. Under [log], give the first day, as in from = 2026-01-01, "
                'and a query such as "select * from events where ts >= {start} and ts < {end}".'
            )
        files: list[File] = []
        for number in range((fetch.last_day - fetch.first_day).days + 1):
            day = fetch.first_day + number * _DAY
            name = f"{self.name}/{day}"
            is_open = day >= fetch.first_open_day
            files.append(_DayResult(name, name, query, day, fetch, is_queried=True, is_volatile=is_open))
        return files


class _Query:
    """A query on a database. It connects on first use, and keeps what it fetched until it is discarded."""

    def __init__(self, database: Database, scratch: Path | None = None) -> None:
        # Reading plain files must not wait for DuckDB's import.
        from eval_core.common.sqlfiles import connect

        self._name = database.name
        self.identity = hide_passwords(database.path)  # A new password is no reason to fetch every day again.
        self._url = seen_from(database.root, expand(database.path))
        if not database.query:
            raise InputError(
                f'{self._name} is a database, and needs a query, as in query = "select * from items". '
                "If it is a source that you wrote, name its module under `plugins`."
            )
        # As a subquery it can only be a query. The line break ends any comment.
        self._rows = f"from ({database.query.strip().rstrip(';')}\n) queried"
        self._resources = ExitStack()
        finalize(self, self._resources.close)
        self._folder = Path(
            self._resources.enter_context(TemporaryDirectory(prefix="nightrank-", dir=scratch))
        )
        self._summaries = self._resources.enter_context(closing(connect()))
        self._empty_from = dt.date.max
        self._days: dict[dt.date, Path | None] = {}
        self._idle: SimpleQueue[Driver] = SimpleQueue()

    def fetch(self, bounds: Bounds) -> Path:
        """Return a Parquet file with the query's rows."""
        target = unused_path(self._folder)
        with self._driver() as driver:
            driver.write(f"select * {self._rows}", bounds, target)
        return target

    def fetch_day(self, day: dt.date, last: dt.date) -> Path | None:
        """Return a file with the day's rows, if any, fetching them only once. Threads may fetch different days."""
        if day not in self._days:
            self._days[day] = self._fetch_day(day, last)
        return self._days[day]

    def _fetch_day(self, day: dt.date, last: dt.date) -> Path | None:
        """Fetch a day. If it is empty, ask once whether all days up to `last` are empty too."""
        if day >= self._empty_from:
            return None
        file = self.fetch({"start": day, "end": day + _DAY})
        if pl.scan_parquet(file, glob=False).select(pl.len()).collect().item():
            return file
        with self._driver() as driver:
            probe = f"select case when exists (select 1 {self._rows}) then 1 else 0 end as found"
            driver.write(probe, {"start": day, "end": last + _DAY}, file)
        if not pl.read_parquet(file, glob=False).item():
            self._empty_from = min(day, self._empty_from)
        return None

    def digest(self, file: Path) -> str:
        """Return a hash of a fetched file's columns and rows, in whatever order the rows came."""
        from eval_core.common.sqlfiles import parquet_files

        query = f"select count(*), sum(hash(hash(*columns(*)))) from {parquet_files([file])}"
        with self._summaries.cursor() as cursor:
            return hash_of(cursor.execute(query).fetchall(), list(pl.read_parquet_schema(file)))

    @contextmanager
    def _driver(self) -> Iterator[Driver]:
        """Yield a connection that no other thread is using. One that fails is not used again."""
        with explaining_faults(self._name, self._url, "Check the URL and `query`."):
            try:
                driver = self._idle.get_nowait()
            except Empty:
                driver = self._resources.enter_context(closing(open_driver(self._url, self._name)))
            yield driver
            self._idle.put(driver)


@dataclass(frozen=True)
class _QueryResult(Fetched):
    """All the rows of a query."""

    query: _Query

    @cached_property
    def _file(self) -> Path:
        return self.query.fetch(bounds={})

    def content(self) -> str:
        return self.query.digest(self._file)

    def write(self, target: Path) -> None:
        shutil.copyfile(self._file, target)


@dataclass(frozen=True)
class _DayResult(Fetched):
    """The rows of a log's query on one day."""

    query: _Query
    day: dt.date
    fetch: LogFetch

    @property
    def _file(self) -> Path | None:
        return self.query.fetch_day(self.day, self.fetch.last_day)

    def stamp(self) -> str:
        return hash_of(f"{self.query.identity}/{self.day}", self.fetch.settings)

    def content(self) -> str:
        return hash_of(self.day, self.query.digest(self._file)) if self._file else EMPTY

    def write(self, target: Path) -> None:
        if not self._file:
            raise InputError(
                f"{self.name} had rows when it was last fetched, and now has none. Raise `refetch` so that this "
                "day is fetched again."
            )
        shutil.move(self._file, target)
