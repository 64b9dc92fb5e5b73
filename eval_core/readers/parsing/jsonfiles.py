"""Read JSON Lines and JSON arrays. Text stays text: DuckDB would make dates and UUIDs of some ids."""

import re
from collections.abc import Collection
from itertools import accumulate
from pathlib import Path

from eval_core.common.sqlfiles import Connection, exact_path, identifier, literal
from eval_core.errors import InputError
from eval_core.readers.parsing.delimited import pick, read_lines
from eval_core.readers.parsing.scans import MAX_MALFORMED_ROWS, Malformed, Scan, column_types
from eval_core.readers.sources.file import File

MAX_NESTING = 16
MAX_RECORD_BYTES = 1 << 24
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_GUESSED_TYPE = re.compile(
    r'("[^"]*")|\b(?:UUID|JSON|DATE|U?HUGEINT|TIME(?:STAMP)?(?:_NS)?(?: WITH TIME ZONE)?)(?=[,)\[]|$)'
)


def looks_like_json(head: str) -> bool:
    return re.match(r'\s*(\[\s*)?\{\s*["}]', head) is not None


class JsonScan(Scan):
    def __init__(self, connection: Connection, file: File, path: Path, head: str) -> None:
        _refuse_deep_nesting(file.name, head)
        self.path = path
        first_line = head.lstrip().partition("\n")[0].strip()
        self.has_lines = first_line.startswith("{") and first_line not in ("{", "{}")
        self.row_word = "line" if self.has_lines else "record"
        layout = "format = 'newline_delimited', ignore_errors = true" if self.has_lines else "format = 'auto'"
        self._arguments = (
            f"{exact_path(path)}, {layout}, compression = 'uncompressed', hive_partitioning = false, "
            f"maximum_object_size = {MAX_RECORD_BYTES}"
        )
        whole_file = f"sample_size = -1, maximum_depth = {MAX_NESTING}, field_appearance_threshold = 0"
        guessed = column_types(connection, f"read_json({self._arguments}, records = true, {whole_file})")
        types = {
            name: _GUESSED_TYPE.sub(lambda found: found[1] or "VARCHAR", sql_type)
            for name, sql_type in guessed.items()
        }
        columns = ", ".join(f"{literal(name)}: {literal(sql_type)}" for name, sql_type in types.items())
        reader = f"read_json({self._arguments}, records = true, columns = {{{columns}}})"
        super().__init__(connection, file.name, reader, file.partitions, types)

    def is_filler(self) -> str:
        """Return SQL that is true for a row of nulls: a line that is not JSON, which `malformed` reports."""
        return " and ".join(f"{identifier(column)} is null" for column in self.types)

    def malformed(self) -> list[Malformed]:
        if not self.has_lines:
            return []
        records = f"read_json_objects({self._arguments}) with ordinality as records(record, number)"
        query = f"select number - 1 from {records} where record is null or not starts_with(record, '{{')"
        rows = [row for (row,) in self.connection.execute(f"{query} limit {MAX_MALFORMED_ROWS}").fetchall()]
        texts = self.texts(self.lines(rows).values())
        return [Malformed(line, "the line is not a JSON object", text) for line, text in texts.items()]

    def texts(self, lines: Collection[int]) -> dict[int, str]:
        return read_lines(self.path, lines) if self.has_lines else {}

    def lines(self, rows: Collection[int]) -> dict[int, int]:
        if not self.has_lines:
            return super().lines(rows)
        with self.path.open("rb") as text:
            return pick((number for number, line in enumerate(text, 1) if line.strip()), rows)


def _refuse_deep_nesting(name: str, head: str) -> None:
    for line in head.split("\n")[:200]:
        brackets = re.findall(r"[\[\]{}]", re.sub(_STRING, "", line))
        if any(depth > MAX_NESTING for depth in accumulate(1 if mark in "[{" else -1 for mark in brackets)):
            raise InputError(
                f"{name}: the JSON is nested deeper than the limit of {MAX_NESTING} levels. Flatten it."
            )
