"""Apply the id rule to the log. It judges each part by itself, so the order of loading changes nothing."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from eval_core.common.clean_ids import MissingIds, listed_markers, may_change, read_ids
from eval_core.common.sqlfiles import Connection, fetch, parquet_files
from eval_core.events.id_sql import as_text, stable_hash
from eval_core.events.staged_files import write_staged
from eval_core.readers.sources.file import unused_path


def ids_in_doubt(connection: Connection, table: str, role: str, missing_ids: MissingIds) -> pl.Series:
    """Return those of a table's distinct ids that the rule may change. Most logs have none."""
    ids = fetch(connection, f"select {role}_id from {table}").to_series()
    return ids.filter(may_change(ids, missing_ids))


def clean_staged(connection: Connection, file: Path, roles: Collection[str], missing_ids: MissingIds) -> None:
    """Rewrite a staged part with clean ids in these roles, and record the markers that it held."""
    rows = parquet_files([file])
    changed_ids = {role: _changed_ids(connection, file, role, missing_ids) for role in roles}
    changed_ids = {role: changes for role, changes in changed_ids.items() if len(changes)}
    if not changed_ids:
        return
    files_of_changes = []
    for role, changes in changed_ids.items():
        files_of_changes.append(unused_path(file.parent))
        changes.write_parquet(files_of_changes[-1])
        rows = _with_changes(rows, role, files_of_changes[-1])
    cleaned = unused_path(file.parent)
    write_staged(connection, f"from {rows}", cleaned)
    cleaned.replace(file)
    for file_of_changes in files_of_changes:
        file_of_changes.unlink()


def marker_hashes(connection: Connection, missing_ids: MissingIds) -> list[int]:
    """Return the markers as a session's or an event's id is stored.

    Only the hashes of those ids are kept, so nothing could show that a doubtful marker is an id among them.
    """
    query = f"select {stable_hash('marker')} from unnest(?::varchar[]) as listed(marker)"
    return [number for (number,) in connection.execute(query, [listed_markers(missing_ids)]).fetchall()]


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


def _with_changes(rows: str, role: str, changes: Path) -> str:
    is_integer = pl.read_parquet_schema(changes)["clean"].is_integer()
    integer = "clean" if is_integer else "null"
    text = "null" if is_integer else "clean"
    return f"""(
        select staged_rows.* replace (
            if(staged is null, {role}_integer, {integer}) as {role}_integer,
            if(staged is null, {role}_text, {text}) as {role}_text
        )
        from {rows} as staged_rows left join {parquet_files([changes])} on staged = {as_text(role)}
    )"""
