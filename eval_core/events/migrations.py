"""Bring an event store of an earlier format up to date. Each step writes a new file, and reads the old one."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from eval_core.common.sqlfiles import Connection, literal, statement
from eval_core.events import parts
from eval_core.warehouse.formats import FORMAT_VERSION


def _to_format_2(connection: Connection) -> None:
    """Code the ids, and keep only a count of the rows that are no events."""
    connection.execute(statement("load/schema"))
    connection.execute(statement("load/migrations/2"))
    parts.summarise_again(connection, [part.id for part in parts.stored_parts(connection)])


# By the format that each writes. When the schema changes, the last step gets its own copy of the old one.
_MIGRATIONS = {2: _to_format_2}


def migrate(store: Path, version: int, scratch: Path, connect: Callable[[Path], Connection]) -> Path:
    """Return a copy of the store in the current format. The store itself is not changed."""
    for number in range(version + 1, FORMAT_VERSION + 1):
        with closing(connect(newer := scratch / f"format_{number}.duckdb")) as connection:
            connection.execute(f"attach {literal(store)} as older (read_only)")
            _MIGRATIONS[number](connection)
            connection.execute("checkpoint")  # closing would do it too, but keeps quiet about a full disk
        store = newer
    return store
