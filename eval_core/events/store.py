"""The event store: the log, loaded once and kept in warehouse/events.duckdb."""

import os
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path
from types import TracebackType
from typing import Self

import duckdb
from filelock import FileLock

from eval_core.common.sqlfiles import Connection, connect, literal, statement
from eval_core.configuration.log import LogOptions
from eval_core.errors import InputError
from eval_core.events import forgetting, loading
from eval_core.events.forgetting import Erased
from eval_core.events.loading import LoadReport

FORMAT_VERSION = 2


class EventStore:
    """One writer at a time, in one transaction. Leaving without `commit` leaves the warehouse as it was.

    The connection has `coded_events` with `user_ids` and `item_ids`, and the views `events`, `minutes` and
    `kept_aside`. sql/load/schema.sql defines them.
    """

    connection: Connection

    def __init__(self, warehouse: Path, *, memory_limit: str = "4GB") -> None:
        self._warehouse = warehouse.absolute()
        self._path = self._warehouse / "events.duckdb"
        self._lock = self._warehouse / "events.lock"
        self._scratch = self._warehouse / "events.tmp"
        self._memory_limit = memory_limit
        self._committed = False

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._take_turn(stack)
            shutil.rmtree(self._scratch, ignore_errors=True)  # a killed writer leaves it behind
            self._scratch.mkdir()
            stack.callback(shutil.rmtree, self._scratch, ignore_errors=True)
            self._open()
            stack.callback(lambda: self.connection.close())
            self._check_format()
            self._leave = stack.pop_all()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._leave.close()

    def load(self, log: LogOptions, root: Path, timezone: str, *, adds_up: bool = False) -> LoadReport:
        """Read the new and changed parts of the log. After a refusal, leave the context without a commit."""
        return loading.load(self.connection, log, root, timezone, self._scratch, adds_up=adds_up)

    def commit(self) -> None:
        """Keep what was done so far, and begin a new transaction."""
        self.connection.execute("commit; begin")
        self._committed = True

    def forget_user(self, user_id: str) -> Erased:
        """Erase a user's events and keep them out of later loads. `scrub` removes the bytes."""
        return forgetting.forget_user(self.connection, user_id)

    def forget_file(self, path: str | Path, root: Path) -> Erased:
        """Withdraw a file's events, and keep that content out of later loads. The path is relative to `root`."""
        return forgetting.forget_file(self.connection, str(path), root.absolute())

    def scrub(self) -> None:
        """Commit, then swap in a fresh copy of the store, without the free blocks that hold erased rows.

        `connection` is a new one afterwards.
        """
        fresh = self._scratch / self._path.name
        self.commit()
        self.connection.execute("commit; checkpoint")
        self.connection.execute(f"attach {literal(fresh)} as fresh")
        self.connection.execute(f"copy from database {self._path.stem} to fresh; detach fresh")
        self.connection.close()
        with fresh.open("rb") as written:
            os.fsync(written.fileno())
        fresh.replace(self._path)
        self._open()

    def _take_turn(self, stack: ExitStack) -> None:
        """Wait for the lock, and arrange to remove whatever did not exist before, unless it is committed."""
        made = [folder for folder in (self._warehouse, *self._warehouse.parents) if not folder.exists()]
        try:
            stack.enter_context(FileLock(self._lock))
        except OSError as error:
            raise InputError(f"{self._warehouse}: cannot write there ({error}). Set `warehouse`.") from error
        if not self._path.exists():
            stack.callback(self._remove_unless_committed, made)

    def _remove_unless_committed(self, folders: list[Path]) -> None:
        if not self._committed:
            for file in (self._path.with_suffix(".duckdb.wal"), self._path, self._lock):
                file.unlink(missing_ok=True)
            with suppress(OSError):  # another run has put something there since
                for folder in folders:
                    folder.rmdir()

    def _open(self) -> None:
        spill = str(self._scratch / "spill")
        try:
            self.connection = connect(self._path, memory_limit=self._memory_limit, temp_directory=spill)
        except (duckdb.IOException, duckdb.SerializationException) as error:
            raise InputError(
                f"{self._path}: cannot be opened ({error}). Close any program that has it open, or restore it."
            ) from error
        self.connection.execute("begin")

    def _check_format(self) -> None:
        if not self.connection.execute("from duckdb_tables() where table_name = 'store'").fetchall():
            self.connection.execute(statement("load/schema"))
            self.connection.execute("insert into store values (?)", [FORMAT_VERSION])
        [(version,)] = self.connection.execute("select format_version from store").fetchall()
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self._path} has format {version}, and this nightrank reads up to {FORMAT_VERSION}. "
                "Upgrade nightrank."
            )
