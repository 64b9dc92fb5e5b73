"""Find a Delta table's columns in its data files, which may know them by another name or by an id."""

import glob
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from eval_core.errors import InputError
from eval_core.readers.sources.file import File

Key = str | int  # what data files know a column or a nested field by


@dataclass(frozen=True)
class Columns:
    """A Delta table's columns, and how its data files name them."""

    fields: list[Any]  # as the table describes them
    schema: pl.Schema
    mapping: str  # "none", "name" or "id"

    @classmethod
    def of(cls, table: Any) -> Self:
        mapping = table.metadata().configuration.get("delta.columnMapping.mode", "none")
        return cls(table.schema().fields, pl.Schema(table.schema().to_arrow()), mapping)

    @property
    def keys(self) -> dict[str, Key]:
        return {field.name: self._key(field) for field in self.fields}

    def read_from(self, file: File, stored: pl.Schema, partition: Mapping[str, Any]) -> list[pl.Expr]:
        """Return an expression for each column, on a local file with the schema `stored`."""
        names_by_id = _names_by_id(file) if self.mapping == "id" else {}
        cells = []
        for field in self.fields:
            name = self._stored_name(field, names_by_id)
            dtype = self.schema[field.name]
            if field.name in partition or name not in stored:
                cell = pl.lit(partition.get(field.name)).cast(dtype)
            elif dtype.is_nested():
                cell = self._renamed(pl.col(name), field.type, stored[name], names_by_id)
            else:
                cell = pl.col(name).cast(dtype)
            cells.append(cell.alias(field.name))
        return cells

    def _renamed(self, cell: pl.Expr, described: Any, stored: Any, names_by_id: dict[Key, str]) -> pl.Expr:
        """Return the cell with the table's names for the fields inside it."""
        if self.mapping == "none":
            return cell
        if described.type == "array":
            element = self._renamed(pl.element(), described.element_type, stored.inner, names_by_id)
            return cell.list.eval(element)
        if described.type == "map":
            key = self._renamed(pl.element().struct[0], described.key_type, stored.key, names_by_id)
            value = self._renamed(pl.element().struct[1], described.value_type, stored.value, names_by_id)
            return cell.map.entries().list.eval(pl.struct(key=key, value=value)).list.to_map()
        if described.type == "struct":
            return self._renamed_struct(cell, described.fields, stored.to_schema(), names_by_id)
        return cell

    def _renamed_struct(
        self, cell: pl.Expr, fields: list[Any], stored: Mapping[str, Any], names_by_id: dict[Key, str]
    ) -> pl.Expr:
        members = []
        for field in fields:
            name = self._stored_name(field, names_by_id)
            if name in stored:
                member = self._renamed(cell.struct.field(name), field.type, stored[name], names_by_id)
            else:
                member = pl.lit(None, pl.Schema([field.to_arrow()])[field.name])
            members.append(member.alias(field.name))
        return pl.when(cell.is_not_null()).then(pl.struct(members))

    def _stored_name(self, field: Any, names_by_id: dict[Key, str]) -> str:
        """Return the field's name in a file. It is empty for an id that the file lacks."""
        key = self._key(field)
        return key if isinstance(key, str) else names_by_id.get(key, "")

    def _key(self, field: Any) -> Key:
        if self.mapping == "id":
            return int(field.metadata["delta.columnMapping.id"])
        if self.mapping == "name":
            return str(field.metadata["delta.columnMapping.physicalName"])
        return str(field.name)


def _names_by_id(file: File) -> dict[Key, str]:
    from eval_core.common.sqlfiles import connect  # Reading plain files must not wait for DuckDB's import.

    query = "select field_id, name from parquet_schema(?) where field_id is not null"
    with closing(connect()) as connection:
        names = dict(connection.execute(query, [glob.escape(file.location)]).fetchall())
    if not names:
        raise InputError(
            f"{file.name} has no field ids, and its Delta table finds columns by id. "
            "Write the file's rows to the table again, with a writer that supports column mapping."
        )
    return names
