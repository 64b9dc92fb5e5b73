"""A query's result as a table, JSON or CSV. The last two stream, so they may be of any size."""

import csv
import json
import re
import sys

from duckdb import DuckDBPyRelation

from eval_core.cli.output import print_table, say

_MOST_TABLE_ROWS = 1000
_NUMBER_TYPE = re.compile(r"u?(tiny|small|big|huge)?int(eger)?|float|double|decimal")
# What a spreadsheet would run as a formula. A plain signed number is not one.
_FORMULA = re.compile(r"\s*[=@]|[\t\r]|\s*[+-](?![0-9.]+$)")


def print_as_table(result: DuckDBPyRelation) -> None:
    types = [column_type.id for column_type in result.types]
    rows = _as_text(result).limit(_MOST_TABLE_ROWS + 1).fetchall()
    cells = (list(map(_table_cell, row, types)) for row in rows[:_MOST_TABLE_ROWS])
    text_columns = [place for place, name in enumerate(types) if not _NUMBER_TYPE.fullmatch(name)]
    print_table(result.columns, cells, left=text_columns)
    if len(rows) > _MOST_TABLE_ROWS:
        say(f"These are the first {_MOST_TABLE_ROWS:,} rows. --csv and --json print them all.", stderr=True)


def print_as_json(result: DuckDBPyRelation) -> None:
    separator = "["
    for (row,) in result.set_alias("_row_").project("to_json(_row_)").iter_rows():
        # JSON has no NaN or infinity, though DuckDB writes them.
        print(separator, json.dumps(json.loads(row, parse_constant=lambda _: None)), sep="\n  ", end="")
        separator = ","
    print("[]" if separator == "[" else "\n]")


def print_as_csv(result: DuckDBPyRelation) -> None:
    """Print CSV with an apostrophe before each formula, and say so if that changed any text."""
    changed = 0
    example = ""

    def inert(cell: str | None) -> str | None:
        nonlocal changed, example
        if not (cell and _FORMULA.match(cell)):
            return cell
        changed += 1
        example = example or cell
        return f"'{cell}"

    is_text = [not _NUMBER_TYPE.fullmatch(column_type.id) for column_type in result.types]
    writer = csv.writer(sys.stdout, lineterminator="\n")
    rows = _as_text(result).iter_rows()
    writer.writerow(map(inert, result.columns))
    writer.writerows(
        [inert(cell) if text else cell for cell, text in zip(row, is_text, strict=True)] for row in rows
    )
    if changed:
        say(
            f"An apostrophe was put before text that a spreadsheet would run as a formula, such as {example[:40]!r} "
            f"({changed:,} in all). --out FILE.csv and --out FILE.parquet write exact values.",
            "yellow",
            stderr=True,
        )


def _as_text(result: DuckDBPyRelation) -> DuckDBPyRelation:
    return result.project("columns(*)::varchar")


def _table_cell(text: str | None, type_name: str) -> str:
    """Return a cell's text, with a float rounded."""
    if not text or type_name not in ("float", "double"):
        return text or ""
    value = float(text)
    return f"{value:.6f}" if value == 0 or 1e-4 <= abs(value) < 1e9 else f"{value:.3g}"
