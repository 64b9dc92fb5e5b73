"""Apply the id rule to the ids of sessions and events, which are staged and stored only as hashes."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from eval_core.common.clean_ids import MissingIds, kinds_that_matter, listed_markers, read_ids
from eval_core.common.sqlfiles import Connection, parquet_files
from eval_core.events.id_sql import stable_hash
from eval_core.events.parts import id_list
from eval_core.events.staged_files import Layout
from eval_core.readers.logs import DECLARED_ROLES
from eval_core.readers.parsing.scans import Scan

HashedMarkers = Mapping[str, tuple[int, ...]]  # by role, the hashes that stand for no id in a part


def marker_hashes(connection: Connection, missing_ids: MissingIds) -> dict[int, str]:
    """Return each spelling that may be a marker, by its hash."""
    query = f"select {stable_hash('marker')}, marker from unnest(?::varchar[]) as listed(marker)"
    return dict(connection.execute(query, [listed_markers(missing_ids)]).fetchall())


def find_hashed_markers(scan: Scan, layout: Layout, staged: Path, missing_ids: MissingIds) -> HashedMarkers:
    """Return the markers in a staged part. Its file is read again only if one of them may be a real id."""
    by_role = {}
    for role in set(DECLARED_ROLES) & layout.roles.keys():
        spellings = marker_hashes(scan.connection, missing_ids)
        query = (
            f"select distinct {role} from {parquet_files([staged])} where {role} in ({id_list(spellings)})"
        )
        present = {spellings[number]: number for (number,) in scan.connection.execute(query).fetchall()}
        if present:
            others = _ids_of_kinds(scan, layout, role, kinds_that_matter(present, missing_ids))
            markers = read_ids(pl.LazyFrame({role: [*present, *others]}), role, missing_ids).markers
            by_role[role] = tuple(sorted(number for marker, number in present.items() if marker in markers))
    return by_role


def without_hashed_markers(rows: str, markers_by_part: Mapping[int, HashedMarkers]) -> str:
    """Return SQL for the rows with null in place of each such marker."""
    for role in DECLARED_ROLES:
        parts_by_hashes: dict[tuple[int, ...], list[int]] = {}
        for part, markers in markers_by_part.items():
            if markers.get(role):
                parts_by_hashes.setdefault(markers[role], []).append(part)
        if parts_by_hashes:
            is_marker = " or ".join(
                f"(part in ({id_list(parts)}) and {role} in ({id_list(hashes)}))"
                for hashes, parts in parts_by_hashes.items()
            )
            rows = f"(select * replace (if({is_marker}, null, {role}) as {role}) from {rows})"
    return rows


def _ids_of_kinds(scan: Scan, layout: Layout, role: str, patterns: set[str]) -> list[str]:
    if not patterns:
        return []
    is_read = f"not ({layout.cells['is_filler']}) and ({layout.cells['is_kept']})"
    ids = f"select {layout.cells[f'{role}_text']} as id from {scan.rows()} where {is_read}"
    query = f"select distinct id from ({ids}) where regexp_matches(id, ?)"
    return [text for (text,) in scan.connection.execute(query, ["|".join(patterns)]).fetchall()]
