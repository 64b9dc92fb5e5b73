"""Bring the store up to date with the log's files, reading only those that are new or changed."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, permutations
from pathlib import Path
from tempfile import TemporaryDirectory

from eval_core.common.sqlfiles import Connection
from eval_core.configuration.log import LogOptions
from eval_core.errors import InputError
from eval_core.events import log_files, overwrites
from eval_core.events.log_files import StoredFile
from eval_core.events.log_reading import read_file, settings_of
from eval_core.readers.names import plain
from eval_core.readers.parsing.opening import EmptyFileError, open_scan
from eval_core.readers.parsing.scans import MAX_MALFORMED_ROWS
from eval_core.readers.parsing.times import UnsettledOrderError
from eval_core.readers.sources.files import File, covers, find_files, matching, no_files


@dataclass(frozen=True)
class LoadReport:
    files_read: int
    files_unchanged: int
    columns: dict[str, str]  # role → the name in the newest file
    time_unit: str  # such as "epoch seconds", "ISO 8601" or "%d/%m/%Y"
    counts: dict[str, int]  # over the whole store; rows_read is the sum of the others


def load(connection: Connection, log: LogOptions, root: Path, zone: str, scratch: Path) -> LoadReport:
    stored = log_files.stored_files(connection)
    patterns = [log.path] if isinstance(log.path, str) else log.path
    sightings = dict(connection.execute("select stamp, content from sightings").fetchall())
    present = _by_content(connection, _find(patterns, root, stored), sightings)
    unchanged, gone = _sort_out(connection, stored, present, patterns, root, (settings_of(log), zone))
    unread = {content: file for content, file in present.items() if content not in unchanged}
    ids = count(max((file.id for file in stored), default=0) + 1)
    new = _Reader(connection, log, zone, scratch, ids, {file.time_format for file in stored}).read(unread)
    surviving = [file for file in log_files.stored_files(connection) if file.content in unchanged]
    overwrites.settle(connection, gone, new, surviving, set(sightings.values()), log)
    if not (files := log_files.stored_files(connection)):
        raise InputError(f"{', '.join(patterns)}: every file is empty or forgotten. Check the path.")
    _refuse_stale(files, settings_of(log), zone)
    files = [file for file in files if file.first_time] or files
    _refuse_mixed_roles(files)
    return LoadReport(
        files_read=len(new),
        files_unchanged=len(unchanged),
        columns=json.loads(files[-1].columns),
        time_unit=files[-1].time_format,
        counts=log_files.counts(connection),
    )


def _find(patterns: list[str], root: Path, stored: list[StoredFile]) -> list[File]:
    files: dict[str, File] = {}
    for pattern in patterns:
        found = find_files(pattern, root)
        # A glob or folder may be empty because its files were rotated away. A single file must be there.
        if not found and not any(covers(pattern, file.path, exactly=False) for file in stored):
            raise no_files(pattern)
        files |= {file.name: file for file in found}
    return list(files.values())


def _by_content(connection: Connection, files: list[File], before: dict[str, str]) -> dict[str, File]:
    """One file per content that is not forgotten. A file is opened only if its stamp changed."""
    now: dict[str, str] = {}
    present: dict[str, File] = {}
    for file in files:
        stamp = file.stamp()
        now[stamp] = before.get(stamp) or file.content()
        present.setdefault(now[stamp], file)
    if now != before:
        connection.execute("delete from sightings")
        connection.execute(
            "insert into sightings select unnest(?::varchar[]), unnest(?::varchar[])",
            [list(now), list(now.values())],
        )
    forgotten = {content for (content,) in connection.execute("from forgotten_files").fetchall()}
    return {content: file for content, file in present.items() if content not in forgotten}


def _sort_out(
    connection: Connection,
    stored: list[StoredFile],
    present: dict[str, File],
    patterns: list[str],
    root: Path,
    reading: tuple[str, str],
) -> tuple[set[str], list[StoredFile]]:
    """The contents that stay as they are, and the files that may have been replaced.

    Files that must be read again, or that the path no longer names, are dropped.
    """
    unchanged, gone = set(), []
    for file in stored:
        is_current = _is_current(file, *reading)
        # An overwritten file kept only the rows that its heir lacked. Put back, it is read whole.
        is_back = file.overwritten and file.content in present and present[file.content].name == file.path
        if file.content in present and is_current and not is_back:
            unchanged.add(file.content)
            if (name := present[file.content].name) != file.path and not file.overwritten:
                connection.execute("update files set path = ? where id = ?", [name, file.id])
        elif file.content in present:
            log_files.drop(connection, file.id)
        elif any(covers(pattern, file.path) for pattern in patterns):
            gone.append(file)
        elif matching(file.path, root) and not file.overwritten:
            log_files.drop(connection, file.id)
        else:
            raise InputError(
                f"{file.path} is gone, and `path` no longer names it, so its events would be lost. Add a glob "
                f"for it to `path` to keep them, or drop them with `nightrank forget --file {file.path}`."
            )
    return unchanged, [file for file in gone if not file.overwritten]


def _is_current(file: StoredFile, settings: str, zone: str) -> bool:
    return file.settings == settings and file.zone in (None, zone)


def _refuse_stale(files: list[StoredFile], settings: str, zone: str) -> None:
    if stale := [file for file in files if not _is_current(file, settings, zone)]:
        first = stale[0]
        raise InputError(
            f"How the log is read has changed, but {first.path} ({len(stale)} in all) is gone or overwritten and "
            f"cannot be read again. It was read with {first.settings} in zone {first.zone or zone}. Restore the "
            f"file or those settings, or drop its events with `nightrank forget --file {first.path}`."
        )


def _refuse_mixed_roles(files: list[StoredFile]) -> None:
    """Usual names are found file by file, so a renamed column could silently give its role to another."""
    layouts = {(file.columns, file.unused): file for file in files}.values()
    for one, other in permutations(layouts, 2):
        theirs = json.loads(other.columns)
        for role, name in json.loads(one.columns).items():
            if role not in theirs:
                raise InputError(
                    f"{other.path} has no {role} column, while {one.path} has '{name}'. Give all of the log's files "
                    f'the same columns, or do without that one: columns = {{ {role} = "" }} under [log].'
                )
            if plain(name) in map(plain, json.loads(other.unused)):
                raise InputError(
                    f"The {role} would be '{name}' in {one.path}, but '{theirs[role]}' in {other.path}, which has "
                    f'both. Give the files the same columns, or choose under [log]: columns = {{ {role} = "{name}" }}.'
                )


@dataclass
class _Reader:
    connection: Connection
    log: LogOptions
    zone: str
    scratch: Path
    ids: Iterator[int]
    time_formats: set[str]
    rows: int = 0
    malformed: int = 0
    first_fault: str = ""

    def read(self, files: dict[str, File]) -> list[StoredFile]:
        loaded, waiting = [], {}
        for content, file in files.items():
            try:
                loaded += self._read_one(content, file)
            except UnsettledOrderError:
                waiting[content] = file  # another file may show whether the day or the month comes first
        for content, file in waiting.items():
            loaded += self._read_one(content, file)
        if self.malformed > self.log.max_malformed * self.rows:
            raise InputError(
                f"{self.first_fault}. {self.malformed:,} of {self.rows:,} new rows are malformed, more than "
                f"max_malformed = {self.log.max_malformed:g}. Mend the file or the settings, or raise that share."
            )
        return loaded

    def _read_one(self, content: str, file: File) -> list[StoredFile]:
        with (
            suppress(EmptyFileError),
            TemporaryDirectory(dir=self.scratch) as folder,
            open_scan(self.connection, file, self.log, Path(folder)) as scan,
        ):
            stored, rows, malformed = read_file(
                scan, next(self.ids), content, self.log, self.zone, self.time_formats
            )
            if malformed:
                fault = f"{file.name}, {scan.unit} {malformed[0].line}: {malformed[0].reason}"
                self.first_fault = self.first_fault or fault
                if len(malformed) >= MAX_MALFORMED_ROWS:
                    raise InputError(
                        f"{fault}. At least {MAX_MALFORMED_ROWS:,} rows are malformed. Mend the file."
                    )
            self.rows += rows
            self.malformed += len(malformed)
            self.time_formats.add(stored.time_format)
            return [stored]
        return []
