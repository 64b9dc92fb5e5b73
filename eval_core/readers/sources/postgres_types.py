"""Postgres's types that ADBC does not hand over as their values. Postgres is asked to convert those."""

from typing import Any

import pyarrow as pa

from eval_core.common.sqlfiles import identifier
from eval_core.errors import InputError

# `money` arrives in the smallest unit of the server's currency, and `char(n)` with its padding.
_CASTS = {b"money": "numeric", b"bpchar": "text"}


def with_readable_types(query: str, schema: Any) -> str:
    """Return a query for the same rows, given the schema in which they would arrive."""
    if len(set(schema.names)) < len(schema.names):
        raise InputError("`query` gives two columns the same name. Rename one of them.")
    cells = [f"{_readable_cell(field)} as {identifier(field.name)}" for field in schema]
    return f"select {', '.join(cells)} from ({query}) typed"


def unwrapped(batch: Any) -> Any:
    """Return the batch with each `numeric` as the text that the driver's own type holds."""
    columns = [
        column.storage if isinstance(column.type, pa.OpaqueType) else column for column in batch.columns
    ]
    return pa.record_batch(columns, batch.schema.names)


def _readable_cell(field: Any) -> str:
    column = identifier(field.name)
    if cast := _CASTS.get(_type_name(field)):
        return f"{column}::{cast}"
    if not _is_misread(field):
        return column
    if pa.types.is_list(field.type):
        return f"{column}::{_CASTS.get(_type_name(field.type.value_field), 'text')}[]"
    # This is the text that psql shows. A cast can differ: it adds /32 to an address.
    return f"case when num_nulls({column}) = 0 then concat({column}) end"


def _is_misread(field: Any) -> bool:
    """Return whether the field, or one inside it, arrives as something other than its value."""
    kind = field.type
    if isinstance(kind, pa.OpaqueType):  # The driver does not know the type, and passes on Postgres's bytes.
        return bool(pa.types.is_binary(kind.storage_type))
    if _type_name(field) == b"money" or pa.types.is_interval(kind):  # Parquet has no intervals.
        return True
    return any(_is_misread(kind.field(number)) for number in range(kind.num_fields))


def _type_name(field: Any) -> bytes:
    return bytes((field.metadata or {}).get(b"POSTGRESQL:type", b""))
