"""The event store: the log, loaded once and kept in warehouse/events.duckdb."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import Self

import duckdb
from filelock import FileLock

from eval_core.common.files import clear_drafts, move_into_place
from eval_core.common.sqlfiles import Connection, connect, literal, statement
from eval_core.configuration.log import LogOptions
from eval_core.errors import InputError
from eval_core.events import forgetting, loading, receipts
from eval_core.events.forgetting import Erased
from eval_core.events.loading import LoadReport
from eval_core.events.migrations import migrate
from eval_core.warehouse import forgotten
from eval_core.warehouse.forgotten import Forgotten, user_hash
from eval_core.warehouse.format_version import FORMAT_VERSION, check_format, record_format, refuse_newer
from eval_core.warehouse.runs import Runs


class EventStore:
    """The event store, open for one writer and in one transaction. Without `commit` the warehouse stays as it was.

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
        self._is_checked = False

    def __enter__(self) -> Self:
        check_format(self._warehouse)
        with ExitStack() as stack:
            self._take_turn(stack)
            shutil.rmtree(self._scratch, ignore_errors=True)  # a killed writer leaves it behind
            for name in ("format", "runs/index", receipts.FILE, forgotten.FILE):
                clear_drafts(self._warehouse / name)
            self._scratch.mkdir()
            stack.callback(shutil.rmtree, self._scratch, ignore_errors=True)
            self._open()
            stack.callback(lambda: self.connection.close())
            stack.enter_context(self._naming_damage())
            self._bring_up_to_date()
            self._leave = stack.pop_all()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._leave.__exit__(kind, error, trace)

    def load(self, log: LogOptions, root: Path, timezone: str, *, adds_up: bool = False) -> LoadReport:
        """Read the new and changed parts of the log. After a refusal, leave the context without a commit."""
        report = loading.load(self.connection, log, root, timezone, self._scratch, adds_up=adds_up)
        receipts.refuse_lost_events(self.connection, self._warehouse)
        self._is_checked = True
        return report

    def commit(self) -> None:
        """Keep what was done so far, and begin a new transaction."""
        forgetting.stored_list(self.connection).write(self._warehouse)
        # A store that was lost or restored gets no receipt until a load has shown that it lacks nothing.
        is_trusted = self._is_checked or not receipts.is_behind(self.connection, self._warehouse)
        if is_trusted:
            receipts.count_commit(self.connection, self._warehouse)
        self.connection.execute("commit; begin")
        self._committed = True
        if is_trusted:
            receipts.write(self.connection, self._warehouse)

    def forget_users(self, user_ids: Collection[str]) -> Erased:
        """Erase these users' events and keep them out of later loads. `scrub` removes the bytes."""
        return forgetting.forget_users(self.connection, set(map(user_hash, user_ids)))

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
        move_into_place(fresh, self._path)
        self._open()

    def release_cache(self) -> None:
        """Give back the blocks that a scan left in memory. DuckDB would keep them up to its limit."""
        with suppress(duckdb.OutOfMemoryException):  # What is in use stays.
            self.connection.cursor().execute("set memory_limit = '100MB'")
        self.connection.execute("set memory_limit = ?", [self._memory_limit])

    def _take_turn(self, stack: ExitStack) -> None:
        """Wait for the lock, and arrange to remove whatever did not exist before, unless it is committed."""
        made = [folder for folder in (self._warehouse, *self._warehouse.parents) if not folder.exists()]
        try:
            try:
                stack.enter_context(FileLock(self._lock))
            except FileNotFoundError:  # The writer before us took its new folder back just now.
                stack.enter_context(FileLock(self._lock))
        except OSError as error:
            raise InputError(
                f"{self._warehouse}: cannot write there ({error}). Check the permissions, or set `warehouse` to "
                "another folder."
            ) from error
        if not self._path.exists():
            stack.callback(self._remove_unless_committed, made)

    def _remove_unless_committed(self, folders: list[Path]) -> None:
        if not self._committed:
            for file in (self._path.with_suffix(".duckdb.wal"), self._path, self._lock):
                file.unlink(missing_ok=True)
            with suppress(OSError):  # another run has put something there since
                for folder in folders:
                    folder.rmdir()

    def _connect(self, path: Path) -> Connection:
        return connect(path, memory_limit=self._memory_limit, temp_directory=str(self._scratch / "spill"))

    def _open(self) -> None:
        try:
            self.connection = self._connect(self._path)
        except (duckdb.IOException, duckdb.SerializationException) as error:
            if "lock on file" in str(error):
                raise InputError(
                    f"{self._path} is in use ({error}). Close the program that has it open."
                ) from error
            raise self._damaged(error) from error
        self.connection.execute("begin")

    def _damaged(self, error: BaseException) -> InputError:
        return InputError(
            f"{self._path} cannot be read ({error}). Restore it from a backup, or delete it: the next run then "
            "loads the log again, and reports any events that are missing. Forgotten users stay forgotten."
        )

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, InputError) as error:
            if "corrupt database" in str(error).lower() and not str(error).startswith(str(self._path)):
                raise self._damaged(error.__cause__ or error) from error
            raise

    def _bring_up_to_date(self) -> None:
        """Create or migrate the store, and erase from it what was forgotten since it was written."""
        if not self.connection.execute("from duckdb_tables() where table_name = 'store'").fetchall():
            self.connection.execute(statement("load/schema"))
            self.connection.execute("insert into store (format_version) values (?)", [FORMAT_VERSION])
        [(version,)] = self.connection.execute("select format_version from store").fetchall()
        refuse_newer(self._path, version)
        if version < FORMAT_VERSION:
            self.connection.execute("commit; checkpoint").close()
            move_into_place(migrate(self._path, version, self._scratch, self._connect), self._path)
            self._open()
            self.commit()
            Runs(self._warehouse).write_index()
            record_format(self._warehouse)
        if forgetting.catch_up(self.connection, Forgotten.read(self._warehouse)):
            self.scrub()
