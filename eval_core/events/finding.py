"""List the files of the log, and tell the content of each without reading those that have not changed."""

import datetime as dt
import posixpath
from collections import defaultdict
from collections.abc import Container
from pathlib import Path

from eval_core.common.parallel import in_parallel
from eval_core.common.sqlfiles import Connection
from eval_core.configuration.log import LogOptions
from eval_core.events.calendar import utc_now
from eval_core.events.parts import StoredPart, id_list
from eval_core.readers.sources.file import File, hash_of
from eval_core.readers.sources.paths import covers, no_files, source_of
from eval_core.readers.sources.source import LogFetch, Source

_MOST_CONNECTIONS = 3  # to the log's source at once

FilesByContent = dict[str, list[File]]


def overwrite_unit_of(file: File, log: LogOptions) -> str:
    """Return what is overwritten as a whole: the file's table, its folder, or the file itself."""
    if file.table:
        return file.table
    if log.overwrite_unit == "folder":
        return f"{posixpath.dirname(file.name) or '.'}/"
    return file.name


def find_log_files(
    connection: Connection, log: LogOptions, root: Path, zone: str, scratch: Path, stored: list[StoredPart]
) -> list[File]:
    """Return each file that the log's paths name, once."""
    files: dict[str, File] = {}
    for pattern in log.paths:
        source = source_of(pattern, root, log.query)
        fetch = LogFetch(
            first_day=log.since,
            last_day=utc_now().date() + dt.timedelta(days=1),  # A local time may be a day ahead of UTC.
            first_open_day=_first_open_day(connection, source, log, stored),
            settings=log.reading_settings() + zone,
            scratch=scratch,
        )
        found = source.log_files(fetch)
        # A glob or folder may be empty because its files were rotated away. A single file must be there.
        if not found and not any(covers(pattern, part.name, exactly=False) for part in stored):
            raise no_files(pattern)
        # The files of a table's partitions may share a name, as may databases whose settings are hidden.
        for file in found:
            may_share_name = file.table or file.is_queried
            files[file.stamp() if may_share_name else file.name] = file
    return list(files.values())


def by_content(connection: Connection, files: list[File]) -> FilesByContent:
    """Return the files of each content that is not forgotten. A file is opened only if it may have changed."""
    before = dict(connection.execute("select stamp, content from sightings").fetchall())

    def stamp_and_content(file: File) -> tuple[str, str]:
        stamp = file.stamp()
        if stamp in before and not file.is_volatile:
            return stamp, before[stamp]
        return stamp, file.content()

    sightings = list(in_parallel(stamp_and_content, files, most=_MOST_CONNECTIONS))
    now = dict(sightings)
    present = defaultdict(list)
    for file, (_, content) in zip(files, sightings, strict=True):
        present[content].append(file)
    if now != before:
        connection.execute("delete from sightings")
        connection.execute(
            "insert into sightings select unnest(?::varchar[]), unnest(?::varchar[])",
            [list(now), list(now.values())],
        )
    forgotten = {content for (content,) in connection.execute("from forgotten_files").fetchall()}
    forgotten |= _forget_again(connection, files, forgotten, before.keys())
    return {content: copies for content, copies in present.items() if content not in forgotten}


def _forget_again(
    connection: Connection, files: list[File], forgotten: set[str], last_stamps: Container[str]
) -> set[str]:
    """Record today's content of the tables' files that version 0.2.0 forgot under another, and return it."""
    # Only while the last load is that version's: a file that comes later may share a forgotten one's name.
    contents = {
        file.content()
        for file in files
        if file.former_content in forgotten and hash_of(file.name, file.former_content) in last_stamps
    }
    if unlisted := contents - forgotten:
        connection.execute("insert into forgotten_files select unnest(?::varchar[])", [sorted(unlisted)])
    return contents


def _first_open_day(
    connection: Connection, source: Source, log: LogOptions, stored: list[StoredPart]
) -> dt.date:
    """Return the first day to fetch again. It goes by the newest stored event, as a feed may lag the clock."""
    from_source = id_list(part.id for part in stored if part.name.startswith(f"{source.name}/"))
    query = f"select max(minute)::date from part_minutes where part in ({from_source}) and minute <= ?"
    [(newest,)] = connection.execute(query, [utc_now()]).fetchall()
    return newest - dt.timedelta(days=log.refetch) if newest else dt.date.min
