"""Bring an event store of an earlier format up to date."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from eval_core.common.sqlfiles import Connection, literal, statement
from eval_core.events import parts
from eval_core.warehouse.format_version import FORMAT_VERSION


def migrate(store: Path, version: int, scratch: Path, connect: Callable[[Path], Connection]) -> Path:
    """Return a copy of the store in the current format. The store itself is not changed."""
    copy = scratch / "migrated.duckdb"
    with closing(connect(copy)) as connection:
        connection.execute(f"attach {literal(store)} as older (read_only)")
        _fill(connection, version)
        connection.execute("checkpoint")  # closing would do it too, but keeps quiet about a full disk
    return copy


def _fill(connection: Connection, version: int) -> None:
    """Create the current tables, and fill them from the attached store."""
    connection.execute(statement("load/schema"))
    connection.execute(statement(f"load/migrations/from_{version}", version=str(FORMAT_VERSION)))
    if version == 1:  # It kept no summaries.
        parts.summarise_again(connection, [part.id for part in parts.stored_parts(connection)])
