"""Per-user rows as analysts see them: the views `user_values`, `user_metrics` and `relevance`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from eval_core.common.parallel import in_parallel
from eval_core.common.sqlfiles import Connection, fetch, identifier, literal, parquet_files, statement
from eval_core.warehouse import schema
from eval_core.warehouse.runs import PER_USER, Run

# Each table, and the folder of a run that holds its rows.
FOLDERS = {"user_values": "values", "relevance": "relevance"}
TABLES = (*FOLDERS, "user_metrics")
_CODES = ("keys", "items")  # the folders that say what the codes in the others stand for
_STORED = "Read by the views user_values and relevance. Query those, as this may change."


def drop(connection: Connection) -> None:
    """Drop the rows that were published, and free their blocks of the file for the next ones."""
    views = fetch(connection, "select view_name from duckdb_views() where not internal")["view_name"]
    for name in set(TABLES).intersection(views):
        connection.execute(f"drop view {name}")
    connection.execute("drop schema if exists stored cascade; checkpoint")


def copy_in(connection: Connection, run: Run | None) -> None:
    """Copy that run's rows into the schema `stored`, and create the views of them."""
    connection.execute("set preserve_insertion_order = false")  # keeping it takes a fifth of the time
    connection.execute("set write_buffer_row_group_count = 1")  # holding more takes a tenth
    connection.execute("create schema stored")
    files = {folder: run.per_user_files(folder) if run else [] for folder in (*FOLDERS.values(), *_CODES)}
    has_codes = all(files.values())
    if has_codes:
        _store_in_codes(connection, files)
    for name, folder in FOLDERS.items():
        table = schema.tables()[name]
        if run and has_codes:
            query = statement(f"publish/coded_{name}", date=literal(str(run.date)))
        else:  # Runs of formats 1 and 2 have only ids.
            connection.execute(f"create table stored.{name} (\n{table.body}\n)")
            if run and files[folder]:
                rows = f"from stored.{name} union all by name ({_rows(name, run, files[folder])})"
                connection.execute(f"create or replace table stored.{name} as {rows}")
            query = f"from stored.{name}"
        connection.execute(f"create view {name} as {query}")
        metrics = [column for column in connection.sql(query).columns if column not in table.columns]
        comments = table.columns | {metric: f"The value of {metric}." for metric in metrics}
        replace(table, columns=comments).describe(connection, "view")
    _create_long_view(connection, "view")
    schema.tables()["user_metrics"].describe(connection, "view")
    _describe_stored(connection)


def _store_in_codes(connection: Connection, files: dict[str, list[Path]]) -> None:
    """Fill the stored tables. Both scripts run at once, as either alone leaves cores idle."""
    sources = {folder: parquet_files(paths) for folder, paths in files.items()}

    def run(script: str) -> None:
        with connection.cursor() as cursor:
            cursor.execute(statement(script, **sources))

    list(in_parallel(run, ["publish/store_values", "publish/store_codes"]))


def _describe_stored(connection: Connection) -> None:
    """Point whoever comes across a stored table to the views."""
    query = (
        "select table_name, list(column_name) from duckdb_columns() where schema_name = 'stored' group by all"
    )
    for name, columns in connection.execute(query).fetchall():
        schema.Table(f"stored.{name}", _STORED, "", dict.fromkeys(columns, _STORED)).describe(connection)


def reach_every_date(connection: Connection, runs: Sequence[Run]) -> list[Path]:
    """Put views over these runs in front of the newest date's tables. Returns the files that they read."""
    connection.execute(f"set max_expression_depth = {1000 + 10 * len(runs)}")
    read = []
    for name, folder in FOLDERS.items():
        connection.execute(f"create table memory.{name} (\n{schema.tables()[name].body}\n)")
        queries = [f"from memory.{name}"]  # declares the columns that no run has
        for run in runs:
            if files := _files(run, folder):
                items = _files(run, "items") if name == "relevance" else []
                queries.append(_rows(name, run, files, items))
                read += files + items
        union = " union all by name ".join(f"({query})" for query in queries)
        connection.execute(f"create temp view {name} as {union}")
    _create_long_view(connection, "temp view")
    return read


def _files(run: Run, folder: str) -> list[Path]:
    """Return the files without a look at their checksums."""
    return sorted((run.folder / PER_USER / folder).glob("*.parquet"))


def _rows(table: str, run: Run, files: list[Path], items: Sequence[Path] = ()) -> str:
    source = parquet_files(files)
    if items:
        source += f" join {parquet_files(items)} using (item)"
    return statement(f"publish/{table}", date=literal(str(run.date)), files=source)


def _create_long_view(connection: Connection, kind: str) -> None:
    keys = schema.tables()["user_values"].columns
    metrics = [name for name in connection.sql("from user_values").columns if name not in keys]
    names = ", ".join(map(literal, metrics))
    values = ", ".join(map(identifier, metrics))
    query = statement("publish/user_metrics", names=names, values=values)
    connection.execute(f"create or replace {kind} user_metrics as {query}")
