"""Which of a log's columns fills each role."""

import re
from collections.abc import Sequence

from eval_core.common.sqlfiles import identifier
from eval_core.errors import InputError
from eval_core.readers.names import assign_roles
from eval_core.readers.options import FileOptions
from eval_core.readers.parsing.scans import Scan
from eval_core.readers.unused import HEAD_ROWS, Cells, refuse_unused_grade, unused_columns


def log_roles(scan: Scan, options: FileOptions, declared_only: Sequence[str] = ()) -> dict[str, str]:
    """Return the column of each role, or raise if one that is left over may be the value.

    The `declared_only` roles are optional, and are not found by their usual names.
    """
    optional = ["event", "value", *(role for role in declared_only if role in options.columns)]
    names = assign_roles(scan.name, list(scan.columns), ["user", "item", "time"], optional, options.columns)
    for role, name in names.items():
        if is_nested(scan.columns[name]):
            raise InputError(f"{scan.name}: the {role} column '{name}' is nested. Flatten it with a `query`.")
    if not {"event", "value"} & names.keys() and "value" not in options.columns:
        refuse_unused_value(scan, names, options.where)
    return names


def refuse_unused_value(scan: Scan, names: dict[str, str], where: str | None) -> None:
    """Raise if a column that neither a role nor `where` uses may say which events count."""
    unused = [
        column
        for column in unused_columns(scan.types, names)
        if not is_nested(scan.types[column])
        and not re.search(rf"(?i)(?<!\w){re.escape(column)}(?!\w)", where or "")
    ]
    if not unused:
        return
    rows = f"{scan.rows()} where not ({scan.is_filler()})"

    def distinct(column: str) -> Cells:
        query = f"select distinct {identifier(column)}::varchar from {rows} limit 10"
        return [cell for (cell,) in scan.connection.execute(query).fetchall()]

    cells = ", ".join(f"{identifier(column)}::varchar" for column in unused)
    head = scan.connection.execute(f"select {cells} from {rows} limit {HEAD_ROWS}").fetchall()
    refuse_unused_grade(
        scan.name, "value", dict(zip(unused, zip(*head, strict=True), strict=False)), distinct
    )


def is_nested(sql_type: str) -> bool:
    return re.search(r"\]$|^(STRUCT|MAP)", sql_type) is not None
