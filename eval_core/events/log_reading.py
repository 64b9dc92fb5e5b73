"""One log file's rows go into the store. Those that are malformed are kept aside, up to a share."""

import json
import re
from collections.abc import Collection

from eval_core.common.sqlfiles import Connection, identifier, statement
from eval_core.configuration.log import LogOptions
from eval_core.errors import InputError
from eval_core.events import log_files
from eval_core.events.forgetting import is_forgotten
from eval_core.events.log_files import FATE_NUMBERS, MISSING_IDS, Fate, StoredFile, Tally
from eval_core.readers.names import assign_roles
from eval_core.readers.parsing import spelling
from eval_core.readers.parsing.conditions import condition
from eval_core.readers.parsing.scans import MAX_MALFORMED_ROWS, Malformed, Scan
from eval_core.readers.parsing.times import time_reading, to_local

_EXACT_FLOATS = {"FLOAT": spelling.EXACT_FLOAT32, "DOUBLE": spelling.EXACT_FLOAT64}
_REASONS = {
    Fate.BAD_TIME: "column '{time}' is empty or not a time like the others ({time_format})",
    Fate.BAD_VALUE: "column '{value}' is not a plain number",
    Fate.INEXACT_ID: f"an id is {spelling.INEXACT_ID}",
}


def log_roles(scan: Scan, log: LogOptions) -> dict[str, str]:
    names = assign_roles(
        scan.name, list(scan.columns), ["user", "item", "time"], ["event", "value"], log.columns
    )
    for role, name in names.items():
        if re.search(r"\]$|^(STRUCT|MAP)", scan.columns[name]):
            raise InputError(f"{scan.name}: the {role} column '{name}' is nested. Flatten it with a `query`.")
    return names


def settings_of(log: LogOptions) -> str:
    """Whatever changes the rows that a file gives, but for the zone."""
    given = log.model_dump(exclude={"path", "on_overwrite", "max_malformed"}, exclude_defaults=True)
    return json.dumps(given, sort_keys=True)


def read_file(
    scan: Scan, file_id: int, content: str, log: LogOptions, zone: str, settled: Collection[str]
) -> tuple[StoredFile, int, list[Malformed]]:
    """Load the file. Return its record, its number of rows and those of them that are malformed."""
    connection, names = scan.connection, log_roles(scan, log)
    reading = time_reading(scan, names["time"], log.time_format, zone, settled)
    forgotten = is_forgotten(connection, "user_id")
    connection.execute(
        statement(
            "load/insert_rows",
            **FATE_NUMBERS,
            **_cells(scan, names, log.decimal),
            time=reading.sql,
            is_filler=scan.is_filler(),
            is_kept=condition(scan, log.where, log.decimal, {names["time"]: to_local(reading.sql, zone)}),
            is_forgotten=forgotten or "false",
            rows=scan.rows(noting_malformed=True),
            file_id=str(file_id),
        )
    )
    unsplit = scan.malformed()
    tally = _tidied(connection, file_id)
    malformed = sorted(
        [*unsplit, *_bad_rows(scan, file_id, tally, names, reading.name)], key=lambda row: row.line
    )
    # There is no telling whose row a malformed line was, so with a forgotten user its text is not kept.
    _keep_aside(connection, file_id, malformed, with_text=forgotten is None)
    filters_by_time = names["time"].lower() in (log.where or "").lower()
    file = StoredFile(
        id=file_id,
        path=scan.name,
        content=content,
        settings=settings_of(log),
        zone=zone if reading.uses_zone or filters_by_time else None,
        columns=json.dumps(names),
        unused=json.dumps([name for name in scan.columns if name not in names.values()]),
        time_format=reading.name,
        first_time=tally.first_time,
        last_time=tally.last_time,
    )
    log_files.record(connection, file)
    return file, sum(tally.rows.values()) - tally.rows.get(Fate.FILLER, 0) + len(unsplit), malformed


def _cells(scan: Scan, names: dict[str, str], decimal: str | None) -> dict[str, str]:
    """SQL for each role but the time."""
    inexact = [_is_inexact(scan, names[role]) for role in ("user", "item")]
    cells = {
        "user": _id(scan, names["user"]),
        "item": _id(scan, names["item"]),
        "has_inexact_id": " or ".join(inexact),
        "event": f"{identifier(names['event'])}::varchar" if "event" in names else "null::varchar",
        "value": "null::double",
        "has_value": "false",
    }
    if value := names.get("value"):
        cells["value"] = scan.number(value, decimal)
        if scan.columns[value] == "VARCHAR":
            present = f"trim({identifier(value)}) <> '' and trim({identifier(value)}) not in {MISSING_IDS}"
            cells["has_value"] = f"case when isfinite({cells['value']}) then true else {present} end"
        else:
            cells["has_value"] = f"{cells['value']} is not null"
    return cells


def _id(scan: Scan, column: str) -> str:
    cell, kind = scan.cell(column), scan.columns[column]
    if kind in _EXACT_FLOATS:
        return f"try_cast({cell} as bigint)::varchar"
    return cell if scan.is_delimited else f"nullif({cell}::varchar, '')"


def _is_inexact(scan: Scan, column: str) -> str:
    cell, limit = identifier(column), _EXACT_FLOATS.get(scan.columns[column])
    return (
        f"(not isnan({cell}) and ({cell} <> floor({cell}) or abs({cell}) >= {limit}))" if limit else "false"
    )


def _tidied(connection: Connection, file_id: int) -> Tally:
    tally = log_files.recount(connection, file_id)
    patterns = {"whole_number": spelling.WHOLE_NUMBER, "zero_fraction": spelling.ZERO_FRACTION}
    for column in tally.untidy:
        update = statement("load/tidy_ids", column=column, missing=MISSING_IDS)
        connection.execute(update, {"file_id": file_id, **patterns})
    return log_files.recount(connection, file_id) if tally.untidy else tally


def _bad_rows(
    scan: Scan, file_id: int, tally: Tally, names: dict[str, str], time_format: str
) -> list[Malformed]:
    if not tally.rows.keys() & _REASONS.keys():
        return []
    parameters = {"file_id": file_id, "fates": [int(fate) for fate in _REASONS], "most": MAX_MALFORMED_ROWS}
    fates = dict(scan.connection.execute(statement("load/bad_rows"), parameters).fetchall())
    reasons = {fate: _REASONS[fate].format(**names, time_format=time_format) for fate in set(fates.values())}
    lines = scan.lines(fates)
    texts = scan.texts(lines.values())
    return [Malformed(line, reasons[fates[row]], texts.get(line)) for row, line in lines.items()]


def _keep_aside(connection: Connection, file_id: int, rows: list[Malformed], *, with_text: bool) -> None:
    if rows:
        records = [[str(row.line), row.reason, row.text if with_text else None] for row in rows]
        connection.execute(
            "insert into malformed_rows select ?, cells[1], cells[2], cells[3] "
            "from unnest(?::json::varchar[][]) as records(cells)",
            [file_id, json.dumps(records)],
        )
