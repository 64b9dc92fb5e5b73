"""The published tables, as sql/publish/schema/ declares them."""

import re
from dataclasses import dataclass
from functools import cache

from eval_core.common.sqlfiles import Connection, identifier, literal, statement

_TABLE = re.compile(r"create table (\w+) \( -- (.*?)\n(.*?)\n\);", re.DOTALL)
_COLUMN = re.compile(r'(?m)^ +"?(\w+)"? .*?(?:-- (.*))?$')


@dataclass(frozen=True)
class Table:
    """A published table, with its comments."""

    name: str
    comment: str
    body: str  # the SQL of its columns
    columns: dict[str, str]  # name → comment

    def create(self, connection: Connection) -> None:
        """Create it empty, in place of any that is there."""
        connection.execute(f"create or replace table {self.name} (\n{self.body}\n)")
        self.describe(connection)

    def describe(self, connection: Connection, kind: str = "table") -> None:
        connection.execute(";".join(self.comments(self.name, kind)))

    def comments(self, name: str, kind: str = "table") -> list[str]:
        """Return the statements that put its comments on the table or view of that name."""
        return [f"comment on {kind} {name} is {literal(self.comment)}"] + [
            f"comment on column {name}.{identifier(column)} is {literal(text)}"
            for column, text in self.columns.items()
        ]


@cache
def tables() -> dict[str, Table]:
    """Return every table by name. A column without a remark takes that of its name in `metrics`, or the first."""
    script = "\n".join(
        statement(f"publish/schema/{file}") for file in ("results", "record", "verdicts", "experiments")
    )
    found = {
        name: (remark, body, dict(_COLUMN.findall(body))) for name, remark, body in _TABLE.findall(script)
    }
    usual: dict[str, str] = {}
    for _, _, columns in (found["metrics"], *found.values()):
        usual = {column: remark for column, remark in columns.items() if remark} | usual
    return {
        name: Table(name, remark, body, {column: text or usual[column] for column, text in columns.items()})
        for name, (remark, body, columns) in found.items()
    }
