"""Move staged rows into the store, with an integer code in place of each user's and item's id."""

from collections.abc import Collection
from pathlib import Path

from eval_core.common.clean_ids import WHOLE_NUMBER, ZERO_FRACTION
from eval_core.common.sqlfiles import Connection, literal, statement
from eval_core.events import parts
from eval_core.events.forgetting import user_hash
from eval_core.events.ids import ROLES
from eval_core.events.parts import Fate, id_list
from eval_core.events.staging import MISSING_IDS, staged_rows

_FATE = (
    f"coalesce(fate, case when user_id is null then {Fate.WITHOUT_USER} "
    f"when item_id is null then {Fate.WITHOUT_ITEM} else {Fate.EVENT} end)"
)


def store_staged(connection: Connection, files: Collection[Path]) -> None:
    """Tidy, code, summarise and store the rows of staged files, and delete the files."""
    rows = staged_rows(files)
    for role in ROLES:
        rows = _with_ids(connection, rows, role)
    rows = _without_forgotten_users(connection, rows)
    for role in ROLES:
        connection.execute(statement("load/code_ids", role=role))
    connection.execute(statement("load/insert_events", rows=rows))
    parts.summarise(connection, f"select * replace ({_FATE} as fate) from {rows}")
    for table in ("staged_users", "staged_items", "staged_forgotten", "user_codes", "item_codes"):
        connection.execute(f"drop table if exists temp.{table}")
    for file in files:
        file.unlink()


def _with_ids(connection: Connection, rows: str, role: str) -> str:
    """Return the rows with `user_id` or `item_id`: as integers if all the ids spell one, and else as text."""
    has_text = connection.execute(f"select 1 from {rows} where {role}_text is not null limit 1").fetchall()
    ids = f"coalesce({role}_text, {role}_integer::varchar)" if has_text else f"{role}_integer"
    _list_ids(connection, rows := f"(select *, {ids} as {role}_id from {rows})", role)
    return _with_tidy_ids(connection, rows, role) if has_text else rows


def _list_ids(connection: Connection, rows: str, role: str) -> None:
    """Create `staged_users` or `staged_items`. Checks on the distinct ids cost far less than on every row."""
    connection.execute(
        f"create or replace temp table staged_{role}s as "
        f"select distinct {role}_id from {rows} where {role}_id is not null"
    )


def _with_tidy_ids(connection: Connection, rows: str, role: str) -> str:
    column = f"{role}_id"
    untidy = f"from staged_{role}s where contains({column}, '.0') or {column} in {MISSING_IDS} limit 1"
    if not connection.execute(untidy).fetchall():
        return rows
    query = statement("load/tidy_ids", column=column, missing=MISSING_IDS, rows=rows)
    numeric = id_list(
        part for (part,) in connection.execute(query, {"whole_number": WHOLE_NUMBER}).fetchall()
    )
    whole = f"if({column} in {MISSING_IDS}, null, regexp_replace({column}, {literal(ZERO_FRACTION)}, ''))"
    rows = f"(select * replace (if(part in ({numeric}), {whole}, {column}) as {column}) from {rows})"
    _list_ids(connection, rows, role)
    return rows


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
