"""Write a part's rows to a staging file, and find the malformed ones.

A temporary table would hold its memory until the load commits, and only one connection could fill it.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from eval_core.common import clean_ids
from eval_core.common.sqlfiles import Connection, identifier, literal, parquet_files, statement
from eval_core.configuration.log import LogOptions
from eval_core.events.id_sql import ROLES, if_spelled, parsed, stable_hash
from eval_core.events.parts import FATE_NUMBERS, Fate, id_list
from eval_core.readers.logs import DECLARED_ROLES, log_roles
from eval_core.readers.parsing.conditions import condition
from eval_core.readers.parsing.scans import MAX_MALFORMED_ROWS, Malformed, Scan
from eval_core.readers.parsing.times import time_reading
from eval_core.readers.parsing.zones import local_sql

_MISSING_VALUES = f"({', '.join(map(literal, clean_ids.MISSING))})"
_EXACT_FLOATS = {"FLOAT": clean_ids.EXACT_FLOAT32, "DOUBLE": clean_ids.EXACT_FLOAT64}
_INTEGERS = [f"{sign}{size}" for sign in ("", "U") for size in ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")]
# Those that a log lacks are not staged, as even nulls take time to write.
_OPTIONAL = {"event": "varchar", "value": "double", "session": "bigint", "id": "bigint"}
_QUICK_PARQUET = (
    "format parquet, compression uncompressed, dictionary_size_limit 100, write_bloom_filter false"
)
_REASONS = {
    Fate.BAD_TIME: "column '{time}' is empty or not a time like the others ({time_format})",
    Fate.BAD_VALUE: "column '{value}' is not a plain number",
    Fate.INEXACT_ID: f"an id is {clean_ids.INEXACT_ID}",
}


@dataclass(frozen=True)
class Layout:
    """How a part's columns become events."""

    roles: dict[str, str]  # role → column
    unused: list[str]
    time_format: str
    zone: str | None  # None where the zone has no say in the result
    cells: dict[str, str]  # the fragments of sql/load/stage_rows.sql


def layout_of(scan: Scan, log: LogOptions, zone: str) -> Layout:
    """Find a part's columns, and how to read each."""
    roles = log_roles(scan, log)
    time = time_reading(scan, roles["time"], log.time_format, log.timezone or zone)
    cells = _cells(scan, roles, log.decimal) | {
        "time": time.sql,
        "optional": "".join(f"{role}, " for role in _OPTIONAL if role in roles),
        "is_filler": scan.is_filler(),
        "is_kept": condition(scan, log.where, log.decimal, {roles["time"]: local_sql(time.sql, zone)}),
    }
    uses_zone = (time.uses_zone and not log.timezone) or roles["time"].lower() in (log.where or "").lower()
    unused = [name for name in scan.columns if name not in roles.values()]
    return Layout(roles, unused, time.name, zone if uses_zone else None, cells)


def stage(scan: Scan, layout: Layout, part: int, target: Path) -> tuple[int, list[Malformed]]:
    """Write a part's rows to a file. Returns their number, and the malformed rows in order."""
    rows = scan.rows(noting_malformed=True)
    query = statement("load/stage_rows", **FATE_NUMBERS, **layout.cells, rows=rows, part=str(part))
    staged = write_staged(scan.connection, query, target)
    return staged, sorted([*scan.malformed(), *_bad_rows(scan, layout, target)], key=lambda row: row.line)


def write_staged(connection: Connection, query: str, target: Path) -> int:
    """Write a query's rows to a staging file, and return their number."""
    [(rows,)] = connection.execute(f"copy ({query}) to {literal(target)} ({_QUICK_PARQUET})").fetchall()
    return int(rows)


def staged_rows(files: Collection[Path]) -> str:
    """Return SQL for the rows of staged files, with nulls in the columns that the log lacks."""
    nulls = ", ".join(f"null::{kind} as {role}" for role, kind in _OPTIONAL.items())
    return f"(from {parquet_files(files)} union all by name select {nulls} where false)"


def keep_aside(connection: Connection, part: int, rows: list[Malformed]) -> None:
    """Store malformed rows. Any of them may be a forgotten user's, so once there is one no text is kept."""
    connection.execute(
        "insert into malformed_rows select ?, cells[1], cells[2], if(exists (from forgotten_users), null, cells[3]) "
        "from unnest(?::json::varchar[][]) as records(cells)",
        [part, json.dumps([[str(row.line), row.reason, row.text] for row in rows])],
    )


def _cells(scan: Scan, names: dict[str, str], decimal: str | None) -> dict[str, str]:
    """Return SQL for each role but the time."""
    inexact = [_is_inexact(scan, names[role]) for role in ("user", "item", *DECLARED_ROLES) if role in names]
    cells = {
        "has_inexact_id": " or ".join(inexact),
        "event": f"{identifier(names['event'])}::varchar" if "event" in names else "null::varchar",
        "value": "null::double",
        "has_value": "false",
    }
    for role in ROLES:
        cells[role] = _id(scan, names[role])
        is_integer = scan.columns[names[role]] in (*_INTEGERS, *_EXACT_FLOATS)
        id_cell = f"{role}_id"
        number = f"{role}_number"
        cells[number] = f"try_cast({id_cell} as bigint)" if is_integer else parsed(id_cell)
        cells[f"{role}_integer"] = number if is_integer else if_spelled(number, id_cell)
    for role in DECLARED_ROLES:
        cells[role] = "null::bigint"
        if role in names:
            cells[f"{role}_text"] = f"({_id(scan, names[role])})::varchar"
            cells[role] = stable_hash(cells[f"{role}_text"])
    if value := names.get("value"):
        cells["value"] = scan.number(value, decimal)
        if scan.columns[value] == "VARCHAR":
            present = (
                f"trim({identifier(value)}) <> '' and trim({identifier(value)}) not in {_MISSING_VALUES}"
            )
            cells["has_value"] = f"case when isfinite({cells['value']}) then true else {present} end"
        else:
            cells["has_value"] = f"{cells['value']} is not null"
    return cells


def _id(scan: Scan, column: str) -> str:
    """Return SQL for an id, as an integer if the column holds numbers, and else as text."""
    cell = scan.cell(column)
    kind = scan.columns[column]
    if kind in _EXACT_FLOATS:
        return f"try_cast({cell} as bigint)"
    return cell if scan.is_delimited or kind in _INTEGERS else f"nullif({cell}::varchar, '')"


def _is_inexact(scan: Scan, column: str) -> str:
    """Return SQL for whether an id may have lost digits. It looks at every row, so that each can be named."""
    cell = identifier(column)
    if scan.columns[column] == "VARCHAR":
        rounded = f"regexp_matches({cell}, {literal(clean_ids.ROUNDED)})"
        return f"case when contains({cell}, '+') then {rounded} else false end"  # `and` would run both
    if limit := _EXACT_FLOATS.get(scan.columns[column]):
        return f"(not isnan({cell}) and ({cell} <> floor({cell}) or abs({cell}) >= {limit}))"
    return "false"


def _bad_rows(scan: Scan, layout: Layout, staged: Path) -> list[Malformed]:
    query = statement(
        "load/bad_rows", rows=parquet_files([staged]), fates=id_list(_REASONS), most=str(MAX_MALFORMED_ROWS)
    )
    fates = dict(scan.connection.execute(query).fetchall())
    if not fates:
        return []
    facts = layout.roles | {"time_format": layout.time_format}
    reasons = {fate: _REASONS[fate].format(**facts) for fate in set(fates.values())}
    lines = scan.lines(fates)
    texts = scan.texts(lines.values())
    return [Malformed(line, reasons[fates[row]], texts.get(line)) for row, line in lines.items()]
