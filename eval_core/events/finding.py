"""List the parts of the log, and tell the content of each without reading those that have not changed."""

import datetime as dt
import posixpath
from collections import defaultdict
from collections.abc import Container
from pathlib import Path

from eval_core.common.parallel import in_parallel
from eval_core.common.sqlfiles import Connection
from eval_core.configuration.log import LogOptions
from eval_core.errors import InputError
from eval_core.events.calendar import utc_now
from eval_core.events.parts import StoredPart, id_list
from eval_core.readers.sources.connections import is_database
from eval_core.readers.sources.databases import Database
from eval_core.readers.sources.files import File, covers, find_files, hash_of, no_files, unused_path

_MOST_CONNECTIONS = 3  # to the log's source at once


def unit_of(file: File, log: LogOptions) -> str:
    """Return what is overwritten as a whole: the part's table, its folder, or the part itself."""
    return file.table or (
        f"{posixpath.dirname(file.name) or '.'}/" if log.overwrite_unit == "folder" else file.name
    )


def find_parts(
    connection: Connection, log: LogOptions, root: Path, zone: str, scratch: Path, stored: list[StoredPart]
) -> list[File]:
    files: dict[str, File] = {}
    (downloads := unused_path(scratch)).mkdir()
    for pattern in log.paths:
        if is_database(pattern):
            found = _days(connection, Database(pattern, root, log.query, scratch), log, zone, stored)
        else:
            found = [file.downloaded_once(downloads) for file in find_files(pattern, root)]
        # A glob or folder may be empty because its files were rotated away. A single file must be there.
        if not found and not any(covers(pattern, part.name, exactly=False) for part in stored):
            raise no_files(pattern)
        # The files of a table's partitions may share a name, as may databases whose settings are hidden.
        files |= {file.stamp() if file.table or file.is_queried else file.name: file for file in found}
    return list(files.values())


def by_content(connection: Connection, files: list[File]) -> dict[str, list[File]]:
    """Return the files of each content that is not forgotten. A file is opened only if it may have changed."""
    before = dict(connection.execute("select stamp, content from sightings").fetchall())

    def sight(file: File) -> tuple[str, str]:
        stamp = file.stamp()
        return stamp, file.content() if file.is_volatile or stamp not in before else before[stamp]

    sightings = list(in_parallel(sight, files, most=_MOST_CONNECTIONS))
    now, present = dict(sightings), defaultdict(list)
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


def _days(
    connection: Connection, database: Database, log: LogOptions, zone: str, stored: list[StoredPart]
) -> list[File]:
    """Return a database's days. They are recent by the newest stored event, as a feed may lag behind the clock."""
    if not log.since or not all(bound in (log.query or "") for bound in ("{start}", "{end}")):
        raise InputError(
            f"{database.name} is fetched a day at a time. Under [log], give the first day, as in from = 2026-01-01, "
            'and a query such as "select * from events where ts >= {start} and ts < {end}".'
        )
    now, own = utc_now(), (part.id for part in stored if part.name.startswith(f"{database.name}/"))
    query = f"select max(minute)::date from part_minutes where part in ({id_list(own)}) and minute <= ?"
    [(newest,)] = connection.execute(query, [now]).fetchall()
    recent = newest - dt.timedelta(days=log.refetch) if newest else dt.date.min
    # A local time may be a day ahead of UTC.
    return list(
        database.days(log.since, now.date() + dt.timedelta(days=1), recent, log.reading_settings() + zone)
    )
