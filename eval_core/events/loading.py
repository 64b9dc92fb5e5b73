"""Bring the store up to date with the log, reading only the parts that are new or changed."""

import json
from dataclasses import dataclass, field
from itertools import permutations
from pathlib import Path

from eval_core.common.spelling import normalised_name
from eval_core.common.sqlfiles import Connection
from eval_core.configuration.log import LogOptions
from eval_core.errors import InputError
from eval_core.events import forgetting, parts, repeats
from eval_core.events.finding import FilesByContent, by_content, find_log_files, overwrite_unit_of
from eval_core.events.overwrites import apply_overwrites
from eval_core.events.part_reader import NewPart, PartReader
from eval_core.events.parts import HAS_STORED_ROWS, StoredPart
from eval_core.events.stored_ids import reapply_id_rule
from eval_core.readers.sources.file import EMPTY, File
from eval_core.readers.sources.paths import covers, matching


@dataclass(frozen=True)
class LoadReport:
    """What a load did, and what the store holds after it."""

    files_read: int
    files_unchanged: int
    columns: dict[str, str]  # role → the name in the newest file
    time_format: str  # such as "epoch seconds", "ISO 8601" or "%d/%m/%Y"
    counts: dict[str, int]  # over the whole store; and `events_removed` by this load, if any
    removed: dict[str, int] = field(default_factory=dict)  # the events that this load removed, by file
    version: str | None = None  # of each Delta or Iceberg table
    markers: dict[str, dict[str, int]] = field(default_factory=dict)  # role → marker → rows in the whole log

    def marker_notes(self) -> list[str]:
        """Return a sentence for each role in which a marker stood for an id."""
        notes = []
        for role, rows_by_marker in self.markers.items():
            listed = ", ".join(f"{marker} ({rows:,})" for marker, rows in rows_by_marker.items())
            notes.append(
                f"Rows of the log were dropped because their {role} is a marker of a missing value: {listed}. If "
                "such a value is a real id, set `missing_ids` under [log] to only the values that mean a missing "
                "id."
            )
        return notes


@dataclass
class _PartsByState:
    """The stored parts that need not be read again."""

    unchanged: list[StoredPart] = field(default_factory=list)
    gone: list[StoredPart] = field(default_factory=list)  # rotated away or overwritten
    unnamed: list[StoredPart] = field(default_factory=list)  # still there, but no longer named by `path`

    @property
    def kept(self) -> list[StoredPart]:
        return [*self.unchanged, *self.gone]


def load(
    connection: Connection, log: LogOptions, root: Path, zone: str, scratch: Path, *, adds_up: bool
) -> LoadReport:
    """Load what changed. `adds_up` says whether counting an event twice would change its grade."""
    parts.hide_secrets_in_names(connection, log)
    reapply_id_rule(connection, log.missing_ids, scratch)
    stored = parts.stored_parts(connection)
    files = find_log_files(connection, log, root, zone, scratch, stored)
    present = by_content(connection, files)

    by_state = _by_state(stored, present, log, root, zone)
    removed = _events_by_name(connection, by_state.unnamed)
    parts.drop(connection, {part.id for part in stored} - {part.id for part in by_state.kept})
    overwrite_units = _overwrite_units(stored, files, log)
    _follow_renames(connection, by_state.kept, present, overwrite_units, log)

    unread = _unread_parts(stored, by_state.unchanged, present, log)
    new = PartReader(connection, log, zone, scratch).read(unread)
    arrived = _arrivals(stored, [*by_state.unchanged, *new], present, overwrite_units, log)
    removed |= apply_overwrites(connection, _overwritten_parts(connection, present, arrived), arrived, log)
    forgetting.hide_ids_in_settings(connection)
    newest = _check_parts(connection, log, zone)

    repeats.mark_repeats(connection, log)
    if adds_up and not log.duplicates:
        repeats.refuse_repeats(connection)
    repeats.drop_repeats(
        connection, [part.id for part in by_state.gone if part.overwrite_unit not in arrived]
    )

    counts = parts.counts(connection)
    if removed:
        counts["events_removed"] = sum(removed.values())
    versions = dict.fromkeys(f"{file.table}: {file.version}" for file in files if file.version)
    return LoadReport(
        files_read=len(new),
        files_unchanged=len(by_state.unchanged),
        columns=json.loads(newest.columns),
        time_format=newest.time_format,
        counts=counts,
        removed=removed,
        version="; ".join(versions) or None,
        markers=parts.markers(connection),
    )


def _by_state(
    stored: list[StoredPart], present: FilesByContent, log: LogOptions, root: Path, zone: str
) -> _PartsByState:
    by_state = _PartsByState()
    for part in stored:
        if part.content in present:
            if _is_current(part, log, zone) and not part.is_partial:
                by_state.unchanged.append(part)
        elif any(covers(pattern, part.name) for pattern in log.paths):
            by_state.gone.append(part)
        elif matching(part.name, root) and not part.is_remainder:
            by_state.unnamed.append(part)
        else:
            raise InputError(
                f"{part.name} is gone, and `path` no longer names it, so its events would be lost. To keep them, "
                "add a glob to `path` that matches the file. To drop them, run `nightrank forget --file "
                f"{part.name}`."
            )
    return by_state


def _events_by_name(connection: Connection, chosen: list[StoredPart]) -> dict[str, int]:
    query = (
        "select name, sum(rows)::bigint from part_counts join parts on id = part "
        f"where outcome = 'events' and part in ({parts.id_list(part.id for part in chosen)}) group by name"
    )
    return dict(connection.execute(query).fetchall())


def _overwrite_units(stored: list[StoredPart], files: list[File], log: LogOptions) -> dict[int, str]:
    """Return the overwrite unit of each stored part under today's settings."""
    tables = {file.table for file in files}
    overwrite_units = {}
    for part in stored:
        table = part.overwrite_unit if part.overwrite_unit in tables else None
        overwrite_units[part.id] = overwrite_unit_of(File(part.name, part.name, table=table), log)
    return overwrite_units


def _follow_renames(
    connection: Connection,
    kept: list[StoredPart],
    present: FilesByContent,
    overwrite_units: dict[int, str],
    log: LogOptions,
) -> None:
    """Give each part the name and the overwrite unit under which its content is found now."""
    for part in kept:
        places = {file.name: overwrite_unit_of(file, log) for file in present.get(part.content, ())}
        places = places or {part.name: overwrite_units[part.id]}
        name = part.name if part.name in places else next(iter(places))
        if name != part.name or places[name] != part.overwrite_unit:
            connection.execute(
                "update parts set name = ?, overwrite_unit = ?, is_compared = false where id = ?",
                [name, places[name], part.id],
            )


def _unread_parts(
    stored: list[StoredPart], unchanged: list[StoredPart], present: FilesByContent, log: LogOptions
) -> list[NewPart]:
    """Return a part for each content that is not loaded, to be read from the first file that has it."""
    loaded = {EMPTY, *(part.content for part in unchanged)}
    unread = {content: copies[0] for content, copies in present.items() if content not in loaded}
    first_id = max((part.id for part in stored), default=0) + 1
    return [
        NewPart(number, file, overwrite_unit_of(file, log), content)
        for number, (content, file) in enumerate(unread.items(), first_id)
    ]


def _arrivals(
    before: list[StoredPart],
    now: list[StoredPart],
    present: FilesByContent,
    overwrite_units: dict[int, str],
    log: LogOptions,
) -> dict[str, list[int]]:
    """Return, for each overwrite unit that is present, the parts that it did not hold before this load."""
    held = {(overwrite_units[part.id], part.content) for part in before if not part.is_remainder}
    ids = {part.content: part.id for part in now}
    arrived: dict[str, list[int]] = {}
    for content, files in present.items():
        for overwrite_unit in {overwrite_unit_of(file, log) for file in files}:
            arrived.setdefault(overwrite_unit, [])
            if content in ids and (overwrite_unit, content) not in held:
                arrived[overwrite_unit].append(ids[content])
    return arrived


def _overwritten_parts(
    connection: Connection, present: FilesByContent, arrived: dict[str, list[int]]
) -> list[StoredPart]:
    """Return the parts that are missing from an overwrite unit that is still there."""
    return [
        part
        for part in parts.stored_parts(connection)
        if part.content not in present
        and part.overwrite_unit in arrived
        and (arrived[part.overwrite_unit] or not part.is_remainder)
    ]


def _is_current(part: StoredPart, log: LogOptions, zone: str) -> bool:
    """Return whether the part would be read as it was."""
    return part.was_read_with(log) and part.zone in (None, zone)


def _check_parts(connection: Connection, log: LogOptions, zone: str) -> StoredPart:
    """Raise unless all parts were read alike. Returns the newest that has events."""
    stored = parts.stored_parts(connection)
    if not stored:
        raise InputError(f"{', '.join(log.paths)}: every file is empty or forgotten. Check the path.")
    if stale := [part for part in stored if not _is_current(part, log, zone)]:
        first = stale[0]
        others = f" (one of {len(stale):,} such files)" if len(stale) > 1 else ""
        raise InputError(
            f"The settings for reading the log have changed, but {first.name}{others} is gone or overwritten and "
            f"cannot be read again. It was read with {first.settings} in zone {first.zone or zone}. Restore the "
            f"file or those settings, or drop its events with `nightrank forget --file {first.name}`."
        )
    with_events = set(parts.ids_where(connection, HAS_STORED_ROWS))
    stored = [part for part in stored if part.id in with_events] or stored
    _refuse_mixed_roles(stored)
    return stored[-1]


def _refuse_mixed_roles(stored: list[StoredPart]) -> None:
    """Raise if the files disagree on a role's column, as they do after a column is renamed."""
    layouts = {(part.columns, part.unused): part for part in stored}.values()
    for one, other in permutations(layouts, 2):
        other_columns = json.loads(other.columns)
        for role, name in json.loads(one.columns).items():
            if role not in other_columns:
                raise InputError(
                    f"{other.name} has no {role} column, while {one.name} has '{name}'. Give all of the log's "
                    f'files the same columns, or ignore that column with columns = {{ {role} = "" }} under [log].'
                )
            if normalised_name(name) in map(normalised_name, json.loads(other.unused)):
                raise InputError(
                    f"The {role} would be '{name}' in {one.name}, but '{other_columns[role]}' in {other.name}, "
                    "which has both columns. Give the files the same columns, or choose under [log]: columns = { "
                    f'{role} = "{name}" }}.'
                )
