"""Move staged rows into the store, with an integer code in place of each user's and item's id."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from eval_core.common.clean_ids import MissingIds
from eval_core.common.sqlfiles import Connection, statement
from eval_core.events import parts
from eval_core.events.hashed_ids import HashedMarkers, without_hashed_markers
from eval_core.events.id_cleaning import clean_staged, ids_in_doubt
from eval_core.events.id_sql import ROLES, as_text, user_hash
from eval_core.events.parts import Fate
from eval_core.events.staged_files import staged_rows

_FATE = (
    f"coalesce(fate, case when user_id is null then {Fate.WITHOUT_USER} "
    f"when item_id is null then {Fate.WITHOUT_ITEM} else {Fate.EVENT} end)"
)


@dataclass(frozen=True)
class StagedPart:
    """A part whose rows wait in a staging file."""

    id: int
    file: Path
    hashed_markers: HashedMarkers


def store_staged(connection: Connection, staged: Collection[StagedPart], missing_ids: MissingIds) -> None:
    """Clean, code, summarise and store the rows of staged parts, and delete their files."""
    files = [part.file for part in staged]
    ids = {role: _list_ids(connection, files, role) for role in ROLES}
    in_doubt = [role for role in ROLES if len(ids_in_doubt(connection, f"staged_{role}s", role, missing_ids))]
    if in_doubt:
        for file in files:
            clean_staged(connection, file, in_doubt, missing_ids)
        ids |= {role: _list_ids(connection, files, role) for role in in_doubt}
    rows = f"(select *, {ids['user']} as user_id, {ids['item']} as item_id from {staged_rows(files)})"
    rows = without_hashed_markers(rows, {part.id: part.hashed_markers for part in staged})
    rows = _without_forgotten_users(connection, rows)
    for role in ROLES:
        connection.execute(statement("load/code_ids", role=role))
    connection.execute(statement("load/insert_events", rows=rows))
    parts.summarise(connection, f"select * replace ({_FATE} as fate) from {rows}")
    for table in ("staged_users", "staged_items", "staged_forgotten", "user_codes", "item_codes"):
        connection.execute(f"drop table if exists temp.{table}")
    for file in files:
        file.unlink()


def _list_ids(connection: Connection, files: Collection[Path], role: str) -> str:
    """Put the distinct ids in `staged_users` or `staged_items`, where checks cost far less than on every row.

    Returns SQL for a row's id: an integer if all the ids spell one, and else text.
    """
    rows = staged_rows(files)
    has_text = connection.execute(f"select 1 from {rows} where {role}_text is not null limit 1").fetchall()
    cell = as_text(role) if has_text else f"{role}_integer"
    connection.execute(
        f"create or replace temp table staged_{role}s as "
        f"select distinct {cell} as {role}_id from {rows} where {role}_id is not null"
    )
    return cell


def _without_forgotten_users(connection: Connection, rows: str) -> str:
    if not connection.execute("from forgotten_users limit 1").fetchall():
        return rows
    connection.execute(
        "create temp table staged_forgotten as "
        f"from staged_users where {user_hash('user_id::varchar')} in (from forgotten_users);"
        "delete from staged_users where user_id in (from staged_forgotten)"
    )
    fate = f"if(user_id in (from staged_forgotten), {Fate.FORGOTTEN}, fate)"
    return f"(select * replace ({fate} as fate) from {rows})"
