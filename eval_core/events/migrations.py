"""Bring an event store of an earlier format up to date."""

import json
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from eval_core.common.clean_ids import MissingIds
from eval_core.common.sqlfiles import Connection, literal, statement
from eval_core.events import coding, parts
from eval_core.events.coding import StagedPart
from eval_core.events.hashed_ids import marker_hashes
from eval_core.events.id_cleaning import ids_in_doubt
from eval_core.events.id_sql import ROLES
from eval_core.events.parts import HAS_STORED_ROWS, id_list
from eval_core.events.staged_files import write_staged
from eval_core.readers.logs import DECLARED_ROLES
from eval_core.readers.sources.file import unused_path
from eval_core.warehouse.format_version import FORMAT_VERSION


def migrate(store: Path, version: int, scratch: Path, connect: Callable[[Path], Connection]) -> Path:
    """Return a copy of the store in the current format. The store itself is not changed."""
    copy = scratch / "migrated.duckdb"
    with closing(connect(copy)) as connection:
        connection.execute(f"attach {literal(store)} as older (read_only)")
        _fill(connection, version)
        connection.execute("checkpoint")  # closing would do it too, but keeps quiet about a full disk
    return copy


def clean_older_parts(connection: Connection, missing_ids: MissingIds, scratch: Path) -> None:
    """Apply the id rule to the parts that an earlier format stored, whose files may be gone.

    This waits for the first load, since only the log's settings say which values are markers.
    """
    older = dict(connection.execute("select id, settings from parts where not has_clean_ids").fetchall())
    if not older:
        return
    if in_doubt := _parts_in_doubt(connection, list(older), missing_ids):
        _store_again(connection, in_doubt, missing_ids, scratch)
    connection.execute("update parts set has_clean_ids = true where not has_clean_ids")
    if missing_ids is None:
        return
    for part, stored_settings in older.items():
        settings = json.dumps(json.loads(stored_settings) | {"missing_ids": missing_ids}, sort_keys=True)
        # Rows that were dropped for a marker may be events under this setting.
        connection.execute("update parts set settings = ?, is_partial = true where id = ?", [settings, part])


def _fill(connection: Connection, version: int) -> None:
    """Create the current tables, and fill them from the attached store."""
    connection.execute(statement("load/schema"))
    connection.execute(statement(f"load/migrations/from_{version}", version=str(FORMAT_VERSION)))
    if version == 1:  # It kept no summaries.
        parts.summarise_again(connection, [part.id for part in parts.stored_parts(connection)])


def _parts_in_doubt(connection: Connection, among: list[int], missing_ids: MissingIds) -> list[int]:
    """Return the parts that hold an id that the rule may change."""
    hashes = id_list(marker_hashes(connection, missing_ids))
    conditions = [f"{role} in ({hashes})" for role in DECLARED_ROLES]
    conditions += [
        f"{role} in (select {role} from {role}_ids where {role}_id in (select unnest(${role}::varchar[])))"
        for role in ROLES
    ]
    doubtful = {role: ids_in_doubt(connection, f"{role}_ids", role, missing_ids).to_list() for role in ROLES}
    query = f"select distinct part from event_rows where part in ({id_list(among)}) and ({' or '.join(conditions)})"
    return sorted(part for (part,) in connection.execute(query, doubtful).fetchall())


def _store_again(connection: Connection, ids: list[int], missing_ids: MissingIds, scratch: Path) -> None:
    """Take the rows of parts out of the store, and put them back as those of new parts are."""
    # Of sessions and events only hashes are stored, so nothing can show that a marker is an id among them.
    hashed_markers = dict.fromkeys(DECLARED_ROLES, tuple(marker_hashes(connection, missing_ids)))
    staged = [StagedPart(part, unused_path(scratch), hashed_markers) for part in ids]
    for part in staged:
        write_staged(connection, statement("load/restage", part=str(part.id)), part.file)
    chosen = id_list(ids)
    connection.execute(f"delete from event_rows where part in ({chosen})")
    connection.execute(f"delete from part_minutes where part in ({chosen})")
    connection.execute(f"delete from part_counts where part in ({chosen}) and {HAS_STORED_ROWS}")
    connection.execute(f"update parts set is_compared = false where id in ({chosen})")
    coding.store_staged(connection, staged, missing_ids)
    parts.compare_repeats_again(connection)
