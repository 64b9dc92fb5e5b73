"""The inputs of one call of `evaluate`, `compare` or `score`, which share their column names."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

import polars as pl

from eval_core.errors import InputError
from eval_core.readers.names import plain
from eval_core.readers.options import FileOptions
from eval_core.readers.tables.table import Kind, Table, open_table

_ROLES = ("user", "item", "rank", "score", "grade", "time")


class Inputs:
    """Opens each input with one set of column names, and notes how it was read."""

    def __init__(self, columns: Mapping[str, str | int] | None = None) -> None:
        if unknown := [role for role in columns or {} if role not in _ROLES]:
            raise InputError(
                f"A column is named for '{unknown[0]}', which is no role. Use {', '.join(_ROLES)}."
            )
        self._options = FileOptions(columns=dict(columns or {}))
        self._found: set[str] = set()  # the roles whose named column some input has
        self.readings: dict[str, str] = {}
        """By input, how it was read, such as `user=user_id, item=item_id, grade=clicked`."""

    @contextmanager
    def open(self, source: Any, kind: Kind, name: str) -> Iterator[Table]:
        source = _as_table(source) if kind == "catalogue" else source
        with open_table(source, kind, self._options, name=name, lenient=True) as table:
            named = self._options.columns
            self._found.update(
                role for role, own in table.names.items() if plain(own) == plain(str(named.get(role)))
            )
            self.readings[table.name] = ", ".join(f"{role}={own}" for role, own in table.names.items())
            yield table

    def refuse_unused_names(self) -> None:
        """Raise for a named column that no input has. Usual names would otherwise hide its misspelling."""
        for role, name in self._options.columns.items():
            if isinstance(name, str) and name and role not in self._found:
                raise InputError(f"No input has the {role} column '{name}'. Check its spelling.")


def _as_table(catalogue: Any) -> Any:
    """A catalogue may also be the bare ids."""
    if isinstance(catalogue, str | PurePath | pl.LazyFrame) or hasattr(catalogue, "columns"):
        return catalogue
    ids = catalogue if hasattr(catalogue, "__array__") else list(catalogue)
    return pl.Series("item_id", ids, strict=False).to_frame()
