"""Per-user rows as analysts see them: `user_values` as it is stored, `user_metrics` as a view, and `relevance`."""

from collections.abc import Sequence
from pathlib import Path

from eval_core.common.sqlfiles import Connection, identifier, literal, parquet_files, statement
from eval_core.warehouse import schema
from eval_core.warehouse.runs import PER_USER, Run

# Each table, and the folder of a run that holds its rows.
FOLDERS = {"user_values": "values", "relevance": "relevance"}
TABLES = (*FOLDERS, "user_metrics")


def copy_in(connection: Connection, run: Run | None) -> None:
    """Create the tables, with that run's rows."""
    connection.execute("set preserve_insertion_order = false")  # keeping it takes a fifth of the time
    for name, folder in FOLDERS.items():
        table = schema.tables()[name]
        table.create(connection)
        files = run.per_user_files(folder) if run else []
        if run and files:
            rows = _rows(name, run, files)
            for column, kind, *_ in connection.execute(f"describe {rows}").fetchall():
                if column not in table.columns:
                    connection.execute(
                        f"alter table {name} add {identifier(column)} {kind}; comment on column "
                        f"{name}.{identifier(column)} is {literal(f'The value of {column}.')}"
                    )
            connection.execute(f"insert into {name} by name {rows}")
    _create_long_view(connection, "view")
    schema.tables()["user_metrics"].describe(connection, "view")


def reach_every_date(connection: Connection, runs: Sequence[Run]) -> list[Path]:
    """Put views over these runs in front of the newest date's tables. Returns the files that they read."""
    connection.execute(f"set max_expression_depth = {1000 + 10 * len(runs)}")
    read = []
    for name, folder in FOLDERS.items():
        connection.execute(f"create table memory.{name} (\n{schema.tables()[name].body}\n)")
        queries = [f"from memory.{name}"]  # declares the columns that no run has
        for run in runs:
            if files := sorted((run.folder / PER_USER / folder).glob("*.parquet")):
                queries.append(_rows(name, run, files))
                read += files
        union = " union all by name ".join(f"({query})" for query in queries)
        connection.execute(f"create temp view {name} as {union}")
    _create_long_view(connection, "temp view")
    return read


def _rows(table: str, run: Run, files: list[Path]) -> str:
    return statement(f"publish/{table}", date=literal(str(run.date)), files=parquet_files(files))


def _create_long_view(connection: Connection, kind: str) -> None:
    keys = schema.tables()["user_values"].columns
    metrics = [name for name in connection.sql("from user_values").columns if name not in keys]
    names = ", ".join(map(literal, metrics))
    values = ", ".join(map(identifier, metrics))
    query = statement("publish/user_metrics", names=names, values=values)
    connection.execute(f"create or replace {kind} user_metrics as {query}")
