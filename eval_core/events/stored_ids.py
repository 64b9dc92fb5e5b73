"""Apply the id rule to rows that are stored already, and whose files may be gone. No row is lost by it."""

import json
from pathlib import Path

from eval_core.common.clean_ids import MissingIds
from eval_core.common.sqlfiles import Connection, statement
from eval_core.events import coding, parts
from eval_core.events.coding import StagedPart
from eval_core.events.hashed_ids import marker_hashes
from eval_core.events.id_cleaning import ids_in_doubt
from eval_core.events.id_sql import ROLES
from eval_core.events.parts import HAS_STORED_ROWS, id_list
from eval_core.events.staged_files import write_staged
from eval_core.readers.logs import DECLARED_ROLES
from eval_core.readers.sources.file import unused_path

_PARTS_WITH_ALL_ROWS = """
    select id, settings, has_clean_ids from parts
    where id not in (select part from part_markers) or id in (select part from marked_rows)
"""


def reapply_id_rule(connection: Connection, missing_ids: MissingIds, scratch: Path) -> None:
    """Bring up to date the parts that an earlier format stored, or that were read with other `missing_ids`.

    A part whose markers were dropped as it was read is left alone, as only its file has those rows.
    """
    stale = []
    for part, stored_settings, has_clean_ids in connection.execute(_PARTS_WITH_ALL_ROWS).fetchall():
        settings = json.loads(stored_settings)
        has_changed = settings.pop("missing_ids", None) != missing_ids
        if has_changed:
            if missing_ids is not None:
                settings["missing_ids"] = missing_ids
            # A file that is still there is read again, as it may hold more than the store does.
            connection.execute(
                "update parts set settings = ?, is_partial = true where id = ?",
                [json.dumps(settings, sort_keys=True), part],
            )
        if has_changed or not has_clean_ids:
            stale.append(part)
    if not stale:
        return
    with_marked_rows = connection.execute(
        f"select part from marked_rows where part in ({id_list(stale)}) group by part"
    )
    changing = {part for (part,) in with_marked_rows.fetchall()}
    changing.update(_parts_in_doubt(connection, stale, missing_ids))
    if changing:
        _store_again(connection, sorted(changing), missing_ids, scratch)
    connection.execute(f"update parts set has_clean_ids = true where id in ({id_list(stale)})")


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
    chosen = f"part in ({id_list(ids)})"
    connection.execute(
        f"create or replace temp table restaged as select * exclude (is_repeat) from named_rows where {chosen} "
        f"union all by name select * exclude (outcome) from marked_rows where {chosen}"
    )
    # Of sessions and events only hashes are stored, so nothing can show that a marker is an id among them.
    hashed_markers = dict.fromkeys(DECLARED_ROLES, tuple(marker_hashes(connection, missing_ids)))
    staged = [StagedPart(part, unused_path(scratch), hashed_markers) for part in ids]
    for part in staged:
        write_staged(connection, statement("load/restage", part=str(part.id)), part.file)

    # The rows that were set aside are about to be counted again.
    connection.execute(
        "insert into part_counts by name "
        f"select part, outcome, -count(*) as rows from marked_rows where {chosen} group by all"
    )
    for table in ("event_rows", "part_minutes", "part_markers", "marked_rows"):
        connection.execute(f"delete from {table} where {chosen}")
    connection.execute(f"delete from part_counts where {chosen} and {HAS_STORED_ROWS}")
    connection.execute(f"update parts set is_compared = false where id in ({id_list(ids)})")
    coding.store_staged(connection, staged, missing_ids)
    connection.execute(statement("load/set_marked_rows_aside"))
    connection.execute("drop table temp.restaged")
    parts.compare_repeats_again(connection)
