"""Apply the id rule to the log's users and items. It judges each part by itself, whatever the order of loading."""

from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from eval_core.common.clean_ids import MissingIds, may_change, read_ids
from eval_core.common.sqlfiles import Connection, fetch, parquet_files
from eval_core.events.id_sql import as_text
from eval_core.events.staged_files import write_staged


def ids_in_doubt(connection: Connection, table: str, role: str, missing_ids: MissingIds) -> pl.Series:
    """Return those of a table's distinct ids that the rule may change. Most logs have none."""
    ids = fetch(connection, f"select {role}_id from {table}").to_series()
    return ids.filter(may_change(ids, missing_ids))


def clean_staged(connection: Connection, file: Path, roles: Collection[str], missing_ids: MissingIds) -> None:
    """Rewrite a staged part with clean ids in these roles, and record the markers that it held."""
    staged_rows = parquet_files([file])
    rows = staged_rows
    with TemporaryDirectory(dir=file.parent) as folder:
        for role in roles:
            changes = _changed_ids(connection, file, role, missing_ids)
            if not changes.is_empty():
                rows = _with_changes(rows, role, changes, Path(folder, role))
        if rows != staged_rows:
            cleaned = Path(folder, "cleaned")
            write_staged(connection, f"from {rows}", cleaned)
            cleaned.replace(file)


def _changed_ids(connection: Connection, file: Path, role: str, missing_ids: MissingIds) -> pl.DataFrame:
    """Return each id of a staged part that the rule changes, with what it becomes. Markers are recorded."""
    counted = fetch(
        connection,
        f"select part, {as_text(role)} as staged, count(*) as rows from {parquet_files([file])} "
        f"group by part, {role}_text, {role}_integer having staged is not null",
    )
    column = read_ids(counted.lazy(), "staged", missing_ids)
    for part, marker, rows in counted.filter(pl.col("staged").is_in(list(column.markers))).iter_rows():
        connection.execute("insert into part_markers values (?, ?, ?, ?)", [part, role, marker, rows])
    ids = counted.select("staged", clean=column.ids)
    return ids.filter(pl.col("clean").cast(pl.String).ne_missing(pl.col("staged")))


def _with_changes(rows: str, role: str, changes: pl.DataFrame, scratch_file: Path) -> str:
    """Return SQL for the rows with the changed ids in place of the staged ones."""
    changes.write_parquet(scratch_file)
    is_integer = changes["clean"].dtype.is_integer()
    integer = "clean" if is_integer else "null"
    text = "null" if is_integer else "clean"
    return f"""(
        select staged_rows.* replace (
            if(staged is null, {role}_integer, {integer}) as {role}_integer,
            if(staged is null, {role}_text, {text}) as {role}_text
        )
        from {rows} as staged_rows left join {parquet_files([scratch_file])} on staged = {as_text(role)}
    )"""
