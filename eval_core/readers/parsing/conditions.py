"""Rewrite a user's `where` so that it works on columns of text as it would on typed ones.

Each comparison decides for itself: `Quantity > 0` reads the cell as a number, while `code = '007'` and
`code like 'C%'` read it as text. The cells themselves never change.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from eval_core.common.clean_ids import EXACT_FLOAT64
from eval_core.errors import InputError
from eval_core.readers.parsing.scans import Scan, refusing_sql_errors

Node = dict[str, Any]  # of DuckDB's syntax tree

_EQUALITIES = ("EQUAL", "NOTEQUAL", "IN", "NOT_IN", "DISTINCT_FROM", "NOT_DISTINCT_FROM")
_ARITHMETIC = (
    "+",
    "-",
    "*",
    "/",
    "//",
    "%",
    "**",
    "^",
    "abs",
    "round",
    "floor",
    "ceil",
    "ln",
    "sqrt",
    "sign",
)
_CALENDAR = ("year", "month", "day", "hour", "dayofweek", "isodow", "date_part", "date_trunc", "strftime")
_NUMBER_TYPES = ("INT", "DECIMAL", "DOUBLE", "FLOAT")


def condition(scan: Scan, where: str | None, decimal: str | None, times: Mapping[str, str]) -> str:
    """Return SQL that is true for the rows to keep, and never null. `times` has SQL for time columns."""
    if not where:
        return "true"
    with refusing_sql_errors(f"{scan.name}, where", "Fix `where`."):
        rewriter = _Rewriter(scan, decimal, times)
        tree = rewriter.parse(where)
        rewriter.visit(tree)
        query = scan.value("select json_deserialize_sql(?)", json.dumps(tree))
        sql = f"coalesce(({query.removeprefix('SELECT ')})::boolean, false)"
        scan.connection.execute(f"select {sql} from {scan.rows()} limit 1").fetchall()
    return sql


@dataclass(frozen=True)
class _Rewriter:
    """Edits DuckDB's syntax tree of a condition in place."""

    scan: Scan
    decimal: str | None
    times: Mapping[str, str]

    def parse(self, expression: str) -> Node:
        tree: Node = json.loads(self.scan.value("select json_serialize_sql(?)", f"select ({expression}\n)"))
        if tree["error"] or len(tree["statements"]) > 1:
            cause = tree.get("error_message", "more than one statement").splitlines()[0]
            raise InputError(f"{self.scan.name}, where: {cause}. Write one SQL condition, such as price > 0.")
        return tree

    def visit(self, node: Any) -> None:
        """Put typed readings in place of columns of text, from the leaves up."""
        if isinstance(node, list):
            for child in node:
                self.visit(child)
        if not isinstance(node, dict):
            return
        self.visit(list(node.values()))
        if node.get("class") == "SUBQUERY":
            raise InputError(
                f"{self.scan.name}, where: the condition cannot hold a subquery, since a change in the "
                "subquery's data would go unnoticed. List the values, as in user_id not in ('a', 'b')."
            )
        if "class" in node:
            operands = [node[key] for key in ("left", "right", "input", "lower", "upper") if key in node]
            operands += node.get("children", [])
            readings = [self._reading(node, operand, operands) for operand in operands]
            for operand, sql in zip(operands, readings, strict=True):
                if sql:
                    operand.clear()
                    operand.update(self.parse(sql)["statements"][0]["node"]["select_list"][0])

    def _reading(self, node: Node, operand: Node, operands: list[Node]) -> str | None:
        """Return SQL for an operand as `node` needs it, or None to leave it as it is."""
        column = self._column(operand)
        if column is None:
            return None
        compares = node["type"].startswith("COMPARE_")
        function = node.get("function_name")
        equates = node["type"].removeprefix("COMPARE_") in _EQUALITIES
        others = [other for other in operands if other is not operand]
        with_number = any(self._is_number(other) for other in others)
        if column in self.times and (function in _CALENDAR or (compares and not equates and not with_number)):
            return self.times[column]
        if self.scan.columns[column] != "VARCHAR":
            return None
        if equates and with_number:
            return self._for_equality(column, others)
        orders_columns = compares and not equates and all(map(self._holds_numbers, operands))
        if (
            function in _ARITHMETIC
            or ((compares or node["type"] == "OPERATOR_COALESCE") and with_number)
            or orders_columns
        ):
            return self.scan.number(column, self.decimal)
        return self.scan.cell(column) if compares or function else None

    def _for_equality(self, column: str, others: list[Node]) -> str:
        """Return SQL in which text that is no number differs from every number, and long ids keep their digits."""
        constants = [other["value"].get("value") for other in others if other["class"] == "CONSTANT"]
        cell = self.scan.cell(column)
        if any(
            isinstance(value, dict) or (isinstance(value, int) and abs(value) >= EXACT_FLOAT64)
            for value in constants
        ):
            return (
                f"coalesce(try_cast({cell} as hugeint), case when {cell} is not null then -1e38::hugeint end)"
            )
        number = self.scan.number(column, self.decimal)
        return f"coalesce({number}, case when {cell} is not null then 'nan'::double end)"

    def _column(self, node: Node) -> str | None:
        if node.get("class") != "COLUMN_REF" or len(node["column_names"]) > 1:
            return None
        return next(
            (name for name in self.scan.columns if name.lower() == node["column_names"][0].lower()), None
        )

    def _is_number(self, node: Node) -> bool:
        if column := self._column(node):
            sql_type = self.scan.columns[column]
        elif node["class"] == "CONSTANT":
            sql_type = node["value"]["type"]["id"]
        else:
            sql_type = node.get("cast_type", {}).get("id", "")
        is_typed = any(word in sql_type for word in _NUMBER_TYPES) and sql_type != "INTERVAL"
        return is_typed or node.get("function_name") in _ARITHMETIC

    def _holds_numbers(self, node: Node) -> bool:
        column = self._column(node)
        if column is None:
            return False
        query = f"select count({self.scan.number(column, self.decimal)}) > 0 from (from {self.scan.rows()} limit 1000)"
        return bool(self.scan.value(query))
