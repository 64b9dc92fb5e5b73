"""A loaded file's content is gone. Was it rotated away, so that its events stay, or has another replaced it?"""

import posixpath
import re
from collections.abc import Collection, Sequence
from datetime import datetime

from eval_core.common.sqlfiles import Connection, statement
from eval_core.configuration.log import LogOptions
from eval_core.errors import InputError
from eval_core.events import log_files
from eval_core.events.log_files import Fate, StoredFile, id_list

# Consecutive exports often share the few events at their border.
_CHANCE_REPEATS = 20
# Parts as Spark, Hive, DuckDB, Dask and BigQuery name them, and any file in a folder for one date or key.
_PART = re.compile(
    r"(^|/)(part[-._]\d|data_\d{1,3}\.|\d{6}_\d{1,3}(\.|$)|[0-9a-f]{8}-[0-9a-f]{4}-|0{6}\d+\.)[^/]*$"
    r"|(=[^/]*|\d{4}[-/]?\d\d[-/]?\d\d)/[^/]*$"
)


def settle(
    connection: Connection,
    gone: Sequence[StoredFile],
    new: Sequence[StoredFile],
    surviving: Sequence[StoredFile],
    just_gone: Collection[str],
    log: LogOptions,
) -> None:
    """Drop the gone files that others replace. `just_gone` are the contents that the last load still saw."""
    folders_in_use = {posixpath.dirname(file.path) for file in surviving}
    for old in gone:
        heirs = _heirs_by_name(old, new, folders_in_use)
        is_replaced = _covered(connection, old, heirs)
        if not is_replaced and (further := set(_heirs_by_events(connection, old, new)) - set(heirs)):
            heirs = [*heirs, *further]
            is_replaced = _covered(connection, old, heirs)
        if not heirs:
            # A log is often compacted first, and its small files are deleted a night later.
            if old.content in just_gone and (copies := _heirs_by_events(connection, old, surviving)):
                _keep_the_rest(connection, old, copies)
            continue
        if log.on_overwrite == "append" and not (is_replaced and _heirs_by_events(connection, old, heirs)):
            _keep_the_rest(connection, old, heirs)
        elif is_replaced or log.on_overwrite == "replace":
            log_files.drop(connection, old.id)
        else:
            raise _uncovered(old, heirs)


def refuse_repeats(connection: Connection) -> None:
    """For a rule that adds events up. Any other is not changed by an event that stands in two files."""
    query = statement("load/repeated_minutes")
    for one, other, events in connection.execute(query, {"by_chance": _CHANCE_REPEATS}).fetchall():
        raise InputError(
            f"{other} repeats {events:,} events of {one}, and the rule under [relevance] would count them twice. "
            "Move one of them out of `path`, or withdraw it with `nightrank forget --file`."
        )


def _heirs_by_name(
    old: StoredFile, new: Sequence[StoredFile], folders_in_use: Collection[str]
) -> list[StoredFile]:
    """The file at the same path, and the new parts of a rewritten partition."""
    folder = posixpath.dirname(old.path)
    parts = [file for file in new if posixpath.dirname(file.path) == folder] if _PART.search(old.path) else []
    if folder in folders_in_use:
        # Parts come and go in a folder that is written to all the time. Only their events can tell.
        parts = parts if any(file.path == old.path for file in parts) else []
    return parts or [file for file in new if file.path == old.path]


def _heirs_by_events(
    connection: Connection, old: StoredFile, files: Sequence[StoredFile]
) -> list[StoredFile]:
    """The files that repeat most of its events, as a cumulative export under a new name does."""
    rivals = {file.id: file for file in files if _overlap(old, file)}
    if not rivals:
        return []
    recurring = connection.execute(
        statement("load/recurring", file_ids=id_list(rivals)),
        {"file_id": old.id, "first_time": old.first_time, "last_time": old.last_time},
    ).fetchall()
    # A rolling export repeats only its predecessor's later days, so judge by the span that both have.
    span = _span(list(rivals.values()))
    shared, repeated = _events_within(connection, [old], span), sum(count for _, count in recurring)
    is_repeat = repeated > shared / 2 and (shared > _CHANCE_REPEATS or _span([old, *rivals.values()]) == span)
    return [rivals[file_id] for file_id, _ in recurring] if is_repeat else []


def _keep_the_rest(connection: Connection, old: StoredFile, heirs: Sequence[StoredFile]) -> None:
    if repeating := [file.id for file in heirs if _overlap(old, file)]:
        connection.execute(statement("load/drop_recurring", file_ids=id_list(repeating)), {"file_id": old.id})
        if not log_files.recount(connection, old.id).rows.get(Fate.EVENT):
            log_files.drop(connection, old.id)
    connection.execute("update files set overwritten = true where id = ?", [old.id])


def _span(files: Sequence[StoredFile]) -> list[datetime]:
    """The first and last time, or nothing."""
    times = [time for file in files for time in (file.first_time, file.last_time) if time is not None]
    return [min(times), max(times)] if times else []


def _covered(connection: Connection, old: StoredFile, heirs: Sequence[StoredFile]) -> bool:
    """One late event can stretch a file over another's time range, so it must also fill half of that range."""
    if not heirs or _span([old, *heirs]) != _span(heirs):
        return False
    span = _span([old])
    return not span or 2 * _events_within(connection, heirs, span) >= _events_within(connection, [old], span)


def _events_within(connection: Connection, files: Sequence[StoredFile], span: list[datetime]) -> int:
    own = id_list(file.id for file in files)
    query = f"select count(*) from events where file_id in ({own}) and time between ? and ?"
    return int(connection.execute(query, span).fetchall()[0][0])


def _overlap(one: StoredFile, other: StoredFile) -> bool:
    first, second = _span([one]), _span([other])
    return bool(first and second) and first[0] <= second[1] and second[0] <= first[1]


def _uncovered(old: StoredFile, heirs: Sequence[StoredFile]) -> InputError:
    before, now = (" to ".join(map(str, _span(files))) or "no events" for files in ([old], heirs))
    heir = (
        "it now holds" if old.path in [file.path for file in heirs] else f"{heirs[0].path} replaces it with"
    )
    return InputError(
        f"{old.path} held {before} (UTC), and {heir} {now}, which lacks much of that. Under [log], set "
        'on_overwrite = "append" to keep the earlier events, or "replace" to drop them.'
    )
