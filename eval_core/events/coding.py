"""Move staged rows into the store, with an integer code in place of each user's and item's id."""

from eval_core.common.clean_ids import WHOLE_NUMBER, ZERO_FRACTION
from eval_core.common.sqlfiles import Connection, statement
from eval_core.events import parts
from eval_core.events.forgetting import user_hash
from eval_core.events.parts import Fate
from eval_core.events.staging import MISSING_IDS

_ROLES = ("user", "item")
_FATE = (
    f"coalesce(fate, case when user_id is null then {Fate.WITHOUT_USER} "
    f"when item_id is null then {Fate.WITHOUT_ITEM} else {Fate.EVENT} end)"
)


def clear_staged(connection: Connection) -> None:
    connection.execute(statement("load/staging"))


def store_staged(connection: Connection) -> None:
    """Tidy, code, summarise and store the staged rows, and empty the table."""
    for role in _ROLES:
        _list_ids(connection, role)
        _tidy_ids(connection, role)
    _drop_forgotten_users(connection)
    for role in _ROLES:
        connection.execute(statement("load/code_ids", role=role))
        connection.execute(f"drop table staged_{role}s")
    connection.execute(statement("load/insert_events"))
    parts.summarise(connection, f"select * replace ({_FATE} as fate) from staged")
    clear_staged(connection)


def _list_ids(connection: Connection, role: str) -> None:
    """Create `staged_users` or `staged_items`. Checks on the distinct ids cost far less than on every row."""
    connection.execute(
        f"create or replace temp table staged_{role}s as "
        f"select distinct {role}_id from staged where {role}_id is not null"
    )


def _tidy_ids(connection: Connection, role: str) -> None:
    column = f"{role}_id"
    untidy = f"from staged_{role}s where contains({column}, '.0') or {column} in {MISSING_IDS} limit 1"
    if connection.execute(untidy).fetchall():
        patterns = {"whole_number": WHOLE_NUMBER, "zero_fraction": ZERO_FRACTION}
        connection.execute(statement("load/tidy_ids", column=column, missing=MISSING_IDS), patterns)
        _list_ids(connection, role)


def _drop_forgotten_users(connection: Connection) -> None:
    if connection.execute("from forgotten_users limit 1").fetchall():
        forgotten = f"{user_hash('user_id')} in (from forgotten_users)"
        connection.execute(f"delete from staged_users where {forgotten}")
        connection.execute(
            f"update staged set user_id = null, fate = {Fate.FORGOTTEN} where user_id not in (from staged_users)"
            " and user_id is not null"
        )
