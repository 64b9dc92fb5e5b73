"""Erase a user or a file from the store, and remember just enough to keep them out."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from eval_core.common.sqlfiles import Connection
from eval_core.errors import InputError, suggestion
from eval_core.events import parts
from eval_core.events.id_sql import user_hash
from eval_core.readers.sources.paths import covers, source_of
from eval_core.readers.sources.remote import is_remote
from eval_core.warehouse.forgotten import Forgotten


@dataclass(frozen=True)
class Erased:
    """How many events were erased, and from when."""

    events: int
    first_time: datetime | None  # UTC; None if no event was erased
    last_time: datetime | None


def forget_users(connection: Connection, hashes: Collection[str]) -> Erased:
    """Erase the users with these hashes, and keep them out of later loads."""
    connection.execute(
        "insert into forgotten_users select unnest(?::varchar[]) except from forgotten_users",
        [sorted(hashes)],
    )
    forgotten = f"{user_hash('user_id')} in (from forgotten_users)"
    of_users = f"user in (select user from user_ids where {forgotten})"
    erased = _extent(connection, of_users)
    changed = connection.execute(
        f"insert into part_counts by name select part, 'rows_forgotten' as outcome, count(*) as rows "
        f"from event_rows where {of_users} group by part returning part"
    ).fetchall()
    connection.execute(f"delete from event_rows where {of_users}; delete from user_ids where {forgotten}")
    connection.execute(f"delete from marked_rows where {forgotten}")
    # A malformed line may spell the id in any way. Its file, line and reason stay.
    connection.execute("update malformed_rows set text = null")
    parts.summarise_again(connection, [part for (part,) in changed])
    hide_ids_in_settings(connection)
    return erased


def stored_list(connection: Connection) -> Forgotten:
    """Return the store's copy of what is forgotten."""
    users = frozenset(user for (user,) in connection.execute("from forgotten_users").fetchall())
    files = frozenset(content for (content,) in connection.execute("from forgotten_files").fetchall())
    return Forgotten(users, files)


def catch_up(connection: Connection, listed: Forgotten) -> bool:
    """Erase what a new or restored store does not know to be forgotten. Returns whether it held any of that."""
    stored = stored_list(connection)
    events = 0
    if users := listed.users - stored.users:
        events += forget_users(connection, users).events
    if contents := listed.files - stored.files:
        events += _forget_contents(connection, contents).events
    return events > 0


def hide_ids_in_settings(connection: Connection) -> None:
    """Keep only a hash of each part's `where` or `query` that names a forgotten user."""
    forgotten = stored_list(connection)
    for (settings,) in connection.execute("select distinct settings from parts").fetchall():
        given = json.loads(settings)
        if any(forgotten.named_in(given.get(key, "")) for key in parts.SQL_SETTINGS):
            hidden = json.dumps(parts.with_hashed_sql(given), sort_keys=True)
            connection.execute("update parts set settings = ? where settings = ?", [hidden, settings])


def forget_file(connection: Connection, path: str, root: Path) -> Erased:
    """Withdraw what was loaded from a path, glob or folder, and what it holds now. A corrected file loads again."""
    stored = parts.stored_parts(connection)
    source = source_of(path, root)
    contents = set() if source.needs_query else {file.content() for file in source.files()}
    named = [
        part
        for part in stored
        if part.content in contents or covers(_in_full(path, root), _in_full(part.name, root))
    ]
    # Where each export overwrote the last under one name, only the newest is meant, while there is one.
    meant = [part for part in named if not part.is_remainder or part.content in contents] or named
    if not meant and not contents:
        known = suggestion(path, [part.name for part in stored[-20:]]) if stored else "Nothing is loaded."
        raise InputError(f"{path}: no such file, on disk or in the event store. {known}")
    return _forget_contents(connection, contents | {part.content for part in meant})


def _in_full(name: str, root: Path) -> str:
    return name if is_remote(name) or name.startswith("${") else str(root / name)


def _forget_contents(connection: Connection, contents: Collection[str]) -> Erased:
    ids = [part.id for part in parts.stored_parts(connection) if part.content in contents]
    erased = _extent(connection, f"part in ({parts.id_list(ids)})")
    parts.drop(connection, ids)
    for role in ("user", "item"):
        connection.execute(f"delete from {role}_ids where {role} not in (select {role} from event_rows)")
    connection.execute("insert into forgotten_files select unnest(?::varchar[])", [sorted(contents)])
    return erased


def _extent(connection: Connection, which: str) -> Erased:
    query = f"select count(*) filter (not is_repeat), min(time), max(time) from event_rows where {which}"
    return Erased(*connection.execute(query).fetchall()[0])
