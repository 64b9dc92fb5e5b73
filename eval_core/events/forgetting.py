"""Erase a user or a file from the store, and remember just enough to keep them out."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from eval_core.common.sqlfiles import Connection
from eval_core.errors import InputError, suggestion
from eval_core.events import log_files
from eval_core.events.log_files import Fate
from eval_core.readers.sources.files import covers, find_files, is_remote


@dataclass(frozen=True)
class Erased:
    events: int
    first_time: datetime | None  # UTC; None if no event was erased
    last_time: datetime | None


def is_forgotten(connection: Connection, user: str) -> str | None:
    """SQL that tells a forgotten user, or None if there is none."""
    if not connection.execute("from forgotten_users limit 1").fetchall():
        return None
    return f"{_hash(user)} in (from forgotten_users)"


def forget_user(connection: Connection, user_id: str) -> Erased:
    erased = _extent(connection, "user_id = ?", user_id)
    file_ids = connection.execute(
        "select distinct file_id from log_rows where user_id = ?", [user_id]
    ).fetchall()
    connection.execute(
        f"insert into forgotten_users select {_hash('$1')} except from forgotten_users", [user_id]
    )
    connection.execute(
        "update log_rows set user_id = null, item_id = null, time = null, event = null, value = null, fate = ? "
        "where user_id = ?",
        [int(Fate.FORGOTTEN), user_id],
    )
    # A malformed line may spell the id in any way. Its file, line and reason stay.
    connection.execute("update malformed_rows set text = null")
    for (file_id,) in file_ids:
        log_files.recount(connection, file_id)
    return erased


def forget_file(connection: Connection, path: str, root: Path) -> Erased:
    """Withdraw what was loaded from a path, glob or folder, and what it holds now. A mended file loads again."""
    stored = log_files.stored_files(connection)
    contents = {file.content() for file in find_files(path, root)}
    pattern = path if is_remote(path) else str(root / path)
    named = [
        file
        for file in stored
        if file.content in contents
        or covers(pattern, file.path if is_remote(file.path) else str(root / file.path))
    ]
    # Where each export overwrote the last under one name, only the newest is meant, while there is one.
    files = [file for file in named if not file.overwritten or file.content in contents] or named
    if not files and not contents:
        known = suggestion(path, [file.path for file in stored[-20:]]) if stored else "Nothing is loaded."
        raise InputError(f"{path}: no such file, on disk or in the event store. {known}")
    erased = _extent(connection, "list_contains(?::integer[], file_id)", [file.id for file in files])
    for file in files:
        log_files.drop(connection, file.id)
    contents |= {file.content for file in files}
    connection.execute("insert into forgotten_files select unnest(?::varchar[])", [sorted(contents)])
    return erased


def _hash(user: str) -> str:
    """A file may spell user 42 as 42.0."""
    whole = f"regexp_replace({user}, '^(-?\\d+)\\.0+$', '\\1')"
    return f"sha256(case when contains({user}, '.0') then {whole} else {user} end)"


def _extent(connection: Connection, which: str, value: object) -> Erased:
    query = f"select count(*), min(time), max(time) from events where {which}"
    return Erased(*connection.execute(query, [value]).fetchall()[0])
