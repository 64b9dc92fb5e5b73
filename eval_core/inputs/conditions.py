"""A user's `where`, made to work on columns of text as it would on typed ones.

Each comparison decides for itself: `Quantity > 0` reads the cell as a number, while `code = '007'` and
`code like 'C%'` read it as text. The cells themselves never change.
"""

from eval_core.inputs.scans import Scan, refusing_sql_errors


def condition(scan: Scan, where: str | None) -> str:
    """SQL that is true for the rows to keep, and never null."""
    if not where:
        return "true"
    with refusing_sql_errors(f"{scan.name}, where", "Mend `where`."):
        sql = f"coalesce(({where})::boolean, false)"
        scan.connection.execute(f"describe select {sql} from {scan.rows()}").fetchall()
    return sql
