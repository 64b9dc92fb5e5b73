"""Copy the summary tables into a Postgres schema in one transaction. Tables stay, so views and grants do."""

import re
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from eval_core.common.sqlfiles import Connection, identifier, literal
from eval_core.configuration import Configuration
from eval_core.errors import InputError
from eval_core.hiding import redact
from eval_core.readers.sources.connections import explaining_faults
from eval_core.readers.sources.drivers import connect_postgres
from eval_core.readers.sources.variables import expand
from eval_core.warehouse.publishing import CURRENT_RUNS, LARGE_TABLES, summary_tables
from eval_core.warehouse.querying import published
from eval_core.warehouse.schema import Table

_TYPES = {"VARCHAR": "text", "DOUBLE": "double precision", "VARCHAR[]": "text[]"}
_NESTED = re.compile(r"STRUCT|MAP|\[\]")
# Postgres's text cannot hold NUL, so it becomes U+FFFD. In JSON, each escaped backslash is first spelled
# another way, so that what follows it is not taken for an escape.
_CELLS = {
    "text": "replace({}, chr(0), chr(65533))",
    "text[]": "list_transform({}, lambda line: replace(line, chr(0), chr(65533)))",
    "jsonb": r"replace(replace(to_json({})::varchar, '\\', '\u005c'), '\u0000', '\ufffd')",
}
_TABLES = """
    select
        relname::text,
        array(select attname::text from pg_attribute where attrelid = pg_class.oid and attnum > 0 and not attisdropped),
        pg_has_role(relowner, 'usage'),
        relreplident = 'd'
            and not exists (select from pg_index where indrelid = pg_class.oid and indisprimary)
            and exists (select from pg_publication_tables where schemaname = nspname and tablename = relname)
    from pg_class
    join pg_namespace on pg_namespace.oid = relnamespace
    where nspname = $1
"""
_ROWS_BY_RUN = """
    select run_id, finished_at, count(*)
    from ({current_runs}) current_runs
    join {table} using (run_id)
    group by run_id, finished_at
"""
_REMEDY = "Check `postgres` under [publish], and the privileges of its user."


@dataclass(frozen=True)
class _Copy:
    """What Postgres has of a table. By default, nothing yet."""

    columns: list[str] = field(default_factory=list)
    is_ours: bool = True  # whether our role owns it, and so may alter it and comment on it
    needs_identity: bool = True  # A table that is replicated refuses to delete rows that it cannot identify.


def send_to_postgres(configuration: Configuration) -> None:
    """Bring the schema up to date. A send that fails changes nothing."""
    given = configuration.publish.postgres or ""
    name = redact(given)
    url = expand(given)
    with (
        explaining_faults(name, url, _REMEDY),
        closing(connect_postgres(url, name)) as connection,
        closing(connection.cursor()) as cursor,
    ):
        schema = _Schema(cursor, configuration.publish.postgres_schema)
        # Each sender reads the warehouse in its turn, so the newest state is sent last.
        schema.wait_for_turn()
        with published(configuration.warehouse_folder) as results:
            schema.update(results)
        connection.commit()


class _Schema:
    """The copy in Postgres. Nothing here may call ADBC's `executescript`, which commits."""

    def __init__(self, cursor: Any, name: str) -> None:
        self._cursor = cursor
        self._name = name
        self._prefix = f"{identifier(name)}."

    def wait_for_turn(self) -> None:
        # At a stricter level, which a server may default to, we would not see what the sender before us wrote.
        self._cursor.execute("set transaction isolation level read committed")
        self._cursor.execute("set local lock_timeout = '60s'")
        self._rows("select 1 from pg_advisory_xact_lock(hashtext($1))", f"nightrank {self._name}")

    def update(self, results: Connection) -> None:
        copies = {name: _Copy(*facts) for name, *facts in self._rows(_TABLES, self._name)}
        if "record_fingerprint" not in copies.get("publication", _Copy()).columns:
            self._claim(set(copies))
        # These rest on `runs`, so they are all found before any table changes.
        stale = {table.name: self._stale_rows(results, table, copies) for table in summary_tables()}
        for table in summary_tables():
            types = _column_types(results, table)
            self._prepare(table, types, copies.get(table.name))
            # Unlike truncate, delete lets a dashboard go on reading the old rows.
            self._cursor.execute(f"delete from {self._prefix}{table.name} where {stale[table.name]}")
            self._insert(results, table, types, stale[table.name])

    def _claim(self, tables: set[str]) -> None:
        if taken := tables & {table.name for table in summary_tables()}:
            raise InputError(
                f"The Postgres schema '{self._name}' has a table '{min(taken)}', but lacks nightrank's table "
                f"`publication`, so the rows may be someone else's. Drop '{min(taken)}', or set another "
                "`postgres_schema` under [publish]."
            )
        # `if not exists` would need the right to create schemas even where there is one.
        if not self._rows("select 1 from pg_namespace where nspname = $1", self._name):
            self._cursor.execute(f"create schema {identifier(self._name)}")

    def _stale_rows(self, results: Connection, table: Table, copies: dict[str, _Copy]) -> str:
        """Return the condition for the rows to replace: all, but for the runs that a large table has in full."""
        has_columns = set(table.columns) <= set(copies.get(table.name, _Copy()).columns)
        if table.name not in LARGE_TABLES or not has_columns or "runs" not in copies:
            return "true"
        sent = self._rows(_rows_by_run(table, self._prefix))
        due = results.execute(_rows_by_run(table, "")).fetchall()
        kept = [literal(run_id) for run_id, _, _ in set(sent) & set(due)]
        return f"run_id not in ({', '.join(kept)})" if kept else "true"

    def _prepare(self, table: Table, types: dict[str, str], copy: _Copy | None) -> None:
        """Create the table or add what it lacks. That locks readers out, so only what is needed is done."""
        target = self._prefix + table.name
        statements = [] if copy else [f"create table {target} ()"]
        copy = copy or _Copy()
        for name, kind in types.items():
            if name not in copy.columns:
                statements.append(f"alter table {target} add {identifier(name)} {kind}")
        if copy.is_ours and copy.needs_identity:
            statements.append(f"alter table {target} replica identity full")
        if copy.is_ours:
            statements += table.comments(target)
        # As one block, they take one trip to the server.
        block = "".join(f"{statement}; " for statement in statements)
        self._cursor.execute(f"do {literal(f'begin {block}end')}")

    def _insert(self, results: Connection, table: Table, types: dict[str, str], which: str) -> None:
        cells = ", ".join(_cell(name, kind) for name, kind in types.items())
        rows = results.sql(f"select {cells} from {table.name} where {which}").to_arrow_reader(100_000)
        if "jsonb" not in types.values():
            self._cursor.adbc_ingest(table.name, rows, "append", db_schema_name=self._name)
            return
        # The driver cannot write text into jsonb.
        self._cursor.adbc_ingest(f"new_{table.name}", rows, temporary=True)
        names = ", ".join(map(identifier, types))
        casts = ", ".join(f"{identifier(name)}::{kind}" for name, kind in types.items())
        staged = f"pg_temp.new_{table.name}"
        self._cursor.execute(f"insert into {self._prefix}{table.name} ({names}) select {casts} from {staged}")
        self._cursor.execute(f"drop table {staged}")

    def _rows(self, query: str, *parameters: str) -> list[tuple[Any, ...]]:
        self._cursor.execute(query, parameters or None)
        return list(self._cursor.fetchall())


def _rows_by_run(table: Table, prefix: str) -> str:
    return _ROWS_BY_RUN.format(current_runs=CURRENT_RUNS.format(schema=prefix), table=prefix + table.name)


def _column_types(results: Connection, table: Table) -> dict[str, str]:
    """Return the type that each column has in Postgres."""
    return {
        name: _TYPES.get(kind, "jsonb" if _NESTED.search(kind) else kind)
        for name, kind, *_ in results.execute(f"describe {table.name}").fetchall()
    }


def _cell(name: str, kind: str) -> str:
    """Return DuckDB's SQL for a column, in the form that Postgres takes for this type."""
    column = identifier(name)
    return f"{_CELLS.get(kind, '{}').format(column)} as {column}"
