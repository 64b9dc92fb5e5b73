"""Copy the summary tables into a Postgres schema in one transaction. Tables stay, so views and grants do."""

import re
from contextlib import closing
from typing import Any

from eval_core.common.sqlfiles import Connection, identifier, literal
from eval_core.configuration import Configuration
from eval_core.errors import InputError
from eval_core.readers.sources.connections import expand, explaining_faults
from eval_core.readers.sources.drivers import connect_postgres
from eval_core.readers.sources.remote import redact
from eval_core.warehouse.publishing import CURRENT_RUNS, LARGE_TABLES, summary_tables
from eval_core.warehouse.querying import published
from eval_core.warehouse.schema import Table

_TYPES = {"VARCHAR": "text", "DOUBLE": "double precision", "VARCHAR[]": "text[]"}
_NESTED = re.compile(r"STRUCT|MAP|\[\]")
_COLUMNS = """
    select relname::text, attname::text
    from pg_attribute
    join pg_class on pg_class.oid = attrelid
    join pg_namespace on pg_namespace.oid = relnamespace
    where nspname = $1 and attnum > 0 and not attisdropped
"""
_STATE = "select published_at, record_fingerprint from {schema}publication"


def send_to_postgres(configuration: Configuration) -> None:
    given, schema = configuration.publish.postgres or "", configuration.publish.postgres_schema
    name, url = redact(given), expand(given)
    with (
        explaining_faults(name, url, "Check `postgres` under [publish], and that user's rights."),
        closing(connect_postgres(url, name)) as connection,
        closing(connection.cursor()) as cursor,
    ):
        cursor.executescript("set local lock_timeout = '60s'")
        # Senders take turns, and each reads the warehouse in its turn, so the newest state is sent last.
        _rows(cursor, "select 1 from pg_advisory_xact_lock(hashtext($1))", f"nightrank {schema}")
        present = set(_rows(cursor, _COLUMNS, schema))
        with published(configuration.warehouse_folder) as results:
            _update(cursor, results, schema, present)
        connection.commit()


def _update(cursor: Any, results: Connection, schema: str, present: set[tuple[Any, ...]]) -> None:
    def shared(query: str) -> set[tuple[Any, ...]]:
        theirs = _rows(cursor, query.format(schema=f"{identifier(schema)}."))
        return set(theirs).intersection(results.execute(query.format(schema="")).fetchall())

    if ("publication", "record_fingerprint") not in present:
        _claim(cursor, schema, {table for table, _ in present})
    elif shared(_STATE):
        return
    kept = [run for run, _ in shared(CURRENT_RUNS)] if ("runs", "finished_at") in present else []
    for table in summary_tables():
        columns = {column for own, column in present if own == table.name}
        in_part = kept and table.name in LARGE_TABLES and columns >= table.columns.keys()
        which = f"run_id not in ({', '.join(map(literal, kept))})" if in_part else "true"
        _replace(cursor, results, schema, table, columns, which)


def _claim(cursor: Any, schema: str, tables: set[str]) -> None:
    if taken := tables & {table.name for table in summary_tables()}:
        raise InputError(
            f"The Postgres schema '{schema}' has a table '{min(taken)}', but not nightrank's `publication`, so its "
            "rows may be someone else's. Drop it, or set another `postgres_schema` under [publish]."
        )
    # `if not exists` would need the right to create schemas even where there is one.
    if not _rows(cursor, "select 1 from pg_namespace where nspname = $1", schema):
        cursor.executescript(f"create schema {identifier(schema)}")


def _replace(
    cursor: Any, results: Connection, schema: str, table: Table, present: set[str], which: str
) -> None:
    """Replace the rows that meet the condition `which`, and add the columns that are not `present`."""
    target = f"{identifier(schema)}.{table.name}"
    types = {
        name: _TYPES.get(kind, "jsonb" if _NESTED.search(kind) else kind)
        for name, kind, *_ in results.execute(f"describe {table.name}").fetchall()
    }
    # Unlike truncate and alter, delete lets a dashboard go on reading the old rows.
    changes = [f"delete from {target} where {which}" if present else f"create table {target} ()"]
    changes += [
        f"alter table {target} add {identifier(name)} {kind}"
        for name, kind in types.items()
        if name not in present
    ]
    cursor.executescript(";".join([*changes, *table.comments(target)]))
    cells = (
        f"to_json({identifier(name)})::varchar as {identifier(name)}" if kind == "jsonb" else identifier(name)
        for name, kind in types.items()
    )
    rows = results.sql(f"select {', '.join(cells)} from {table.name} where {which}").to_arrow_reader(100_000)
    if "jsonb" not in types.values():
        cursor.adbc_ingest(table.name, rows, "append", db_schema_name=schema)
        return
    cursor.adbc_ingest(f"new_{table.name}", rows, temporary=True)  # the driver cannot write text into jsonb
    names = ", ".join(map(identifier, types))
    casts = ", ".join(f"{identifier(name)}::{kind}" for name, kind in types.items())
    cursor.executescript(
        f"insert into {target} ({names}) select {casts} from pg_temp.new_{table.name}; "
        f"drop table pg_temp.new_{table.name}"
    )


def _rows(cursor: Any, query: str, *parameters: str) -> list[tuple[Any, ...]]:
    cursor.execute(query, parameters or None)
    return list(cursor.fetchall())
