"""Find the column of each role in a log."""

import re

from eval_core.common.spelling import mentions
from eval_core.common.sqlfiles import identifier
from eval_core.errors import InputError
from eval_core.readers.column_names import assign_roles
from eval_core.readers.file_options import FileOptions
from eval_core.readers.parsing.scans import Scan
from eval_core.readers.possible_grades import (
    DISTINCT_CELLS,
    HEAD_ROWS,
    Cells,
    possible_grades,
    refuse_possible_grades,
    unused_columns,
)

# No usual name gives a column these roles, and the column may have another role too.
DECLARED_ROLES = ("session", "id")


def log_roles(scan: Scan, options: FileOptions) -> dict[str, str]:
    """Return the column of each role, or raise if one that is left over may be the value."""
    columns = list(scan.columns)
    usual = {role: column for role, column in options.columns.items() if role not in DECLARED_ROLES}
    names = assign_roles(scan.name, columns, ["user", "item", "time"], ["event", "value"], usual)
    for role in DECLARED_ROLES:
        if column := options.columns.get(role):
            names |= assign_roles(scan.name, columns, [role], [], {role: column})
    for role, name in names.items():
        if is_nested(scan.columns[name]):
            raise InputError(f"{scan.name}: the {role} column '{name}' is nested. Flatten it with a `query`.")
    if not {"event", "value"} & names.keys() and "value" not in options.columns:
        refuse_possible_grades(scan.name, "value", possible_values(scan, names, options.where))
    return names


def possible_values(scan: Scan, names: dict[str, str], where: str | None) -> dict[str, str]:
    """Return the columns that neither a role nor `where` uses, and that may say which events count."""
    unused = [
        column
        for column in unused_columns(scan.types, names)
        if not is_nested(scan.types[column]) and not mentions(where, column)
    ]
    if not unused:
        return {}
    rows = f"{scan.rows()} where not ({scan.is_filler()})"

    def distinct(column: str) -> Cells:
        query = f"select distinct {identifier(column)}::varchar from {rows} limit {DISTINCT_CELLS}"
        return [cell for (cell,) in scan.connection.execute(query).fetchall()]

    cells = ", ".join(f"{identifier(column)}::varchar" for column in unused)
    head = scan.connection.execute(f"select {cells} from {rows} limit {HEAD_ROWS}").fetchall()
    return possible_grades(dict(zip(unused, zip(*head, strict=True), strict=False)), distinct)


def is_nested(sql_type: str) -> bool:
    return re.search(r"\]$|^(STRUCT|MAP)", sql_type) is not None
