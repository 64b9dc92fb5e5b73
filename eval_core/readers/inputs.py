"""Open the inputs of one call of `evaluate`, `compare` or `score`, and record how each was read."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import PurePath
from typing import Any, Literal

import polars as pl
from pydantic import ValidationError

from eval_core.common.clean_ids import id_series
from eval_core.common.tensors import without_tensors
from eval_core.errors import InputError
from eval_core.readers.file_options import FileOptions
from eval_core.readers.tables.frames import as_sparse
from eval_core.readers.tables.layouts import Kind, raw_roles
from eval_core.readers.tables.raw import Scratch
from eval_core.readers.tables.raw_reading import read_raw
from eval_core.readers.tables.table import Table, concatenated, open_table

_SHARED_ROLES = ("user", "request", "seed", "item", "rank", "score", "grade", "time", "title")
_OF_ITEMS = ("catalogue", "eligibility")  # These may be bare ids.


class Input:
    """A path or a frame, with settings that say how this one input is read.

    A setting that is left out is detected, where the input leaves no doubt.

    Args:
        source: A path, a URL or a frame.
        columns: By role, the column's name or its position from 1. An empty name says that there is no such column.
        sheet: The name of a workbook's sheet.
        separator: What stands between the cells of delimited text.
        list_separator: What stands between the items of a list in one cell.
        header: Whether the first row holds the names of the columns.
        decimal: The decimal mark.
        encoding: The encoding of the text, such as "cp1251".
        missing_ids: The values that stand for no id, in place of the usual markers such as NULL.
        time_format: A strptime format, a unit of epoch times such as "seconds", or "spreadsheet" for serial dates.
        timezone: The zone of times that carry none, such as "Europe/Paris".
        where: A SQL condition on the input's own columns, which a row must meet to be read.
        query: A SQL `select` that runs on each file first, as the table `source`.
        unused: Columns without a role that should not stop the reading, whatever they look like.

    Raises:
        InputError: A setting is invalid.

    >>> Input("clicks.csv", columns={"grade": "clicked"}, separator=";").options.separator
    ';'
    """

    def __init__(
        self,
        source: Any,
        *,
        columns: Mapping[str, str | int] | None = None,
        sheet: str | None = None,
        separator: str | None = None,
        list_separator: str | None = None,
        header: bool | None = None,
        decimal: Literal[".", ","] | None = None,
        encoding: str | None = None,
        missing_ids: Iterable[str | int] | None = None,
        time_format: str | None = None,
        timezone: str | None = None,
        where: str | None = None,
        query: str | None = None,
        unused: Iterable[str] = (),
    ) -> None:
        self.source = source
        try:
            self.options = FileOptions(
                columns=dict(columns or {}),
                sheet=sheet,
                separator=separator,
                list_separator=list_separator,
                header=header,
                decimal=decimal,
                encoding=encoding,
                missing_ids=None if missing_ids is None else list(missing_ids),
                time_format=time_format,
                timezone=timezone,
                where=where,
                query=query,
                unused=[unused] if isinstance(unused, str) else list(unused),
            )
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ").rstrip(".")
            raise InputError(f"{first['loc'][0]} cannot be {first['input']!r}: {cause}.") from None


class Inputs:
    """Opens inputs with the column names that they share, and notes how each was read."""

    def __init__(self, columns: Mapping[str, str | int] | None = None) -> None:
        if unknown := [role for role in columns or {} if role not in _SHARED_ROLES]:
            raise InputError(
                f"A column is named for '{unknown[0]}', which is not a role. Use {', '.join(_SHARED_ROLES)}."
            )
        self._columns = dict(columns or {})
        self._found_roles: set[str] = set()  # the roles whose named column some input has
        self.readings: dict[str, str] = {}
        """By input, how it was read, such as `user=user_id, item=item_id, grade=clicked`."""

    @contextmanager
    def open(self, source: Any, kind: Kind, name: str) -> Iterator[Table]:
        """Read a source, an `Input`, or a list of them as one table. `name` is for one that has no path."""
        given = source if isinstance(source, Input) else Input(source)
        with _naming_python_settings(), ExitStack() as stack:
            if isinstance(given.source, list | tuple) and given.source and kind not in _OF_ITEMS:
                parts = (
                    self._open(part, given.options, kind, f"{name}[{index}]")
                    for index, part in enumerate(given.source)
                )
                yield concatenated([stack.enter_context(part) for part in parts])
            else:
                yield stack.enter_context(self._open(given.source, given.options, kind, name))

    def with_usual_grade(self, column: str) -> "Inputs":
        """Return these inputs, which also take a column of this name for the grade, unless another is named."""
        inputs = copy.copy(self)
        inputs._columns = {"grade": column} | self._columns
        return inputs

    def refuse_unused_names(self) -> None:
        """Raise for a named column that no input has. Usual names would otherwise hide its misspelling."""
        for role, name in self._columns.items():
            if isinstance(name, int) and role not in self._found_roles:
                raise InputError(
                    f"No input takes column {name} as the {role}: a position that is given for all inputs does "
                    "not overrule the names in a header. Give the position only for the input that needs it."
                )
            if name and role not in self._found_roles:
                raise InputError(f"No input has the {role} column '{name}'. Check its spelling.")

    @contextmanager
    def _open(self, source: Any, options: FileOptions, kind: Kind, name: str) -> Iterator[Table]:
        if isinstance(source, Input):
            options = source.options
            source = source.source
        # A dictionary or a matrix would be eligibility by user, and is left to be refused.
        is_by_user = kind == "eligibility" and (isinstance(source, Mapping) or as_sparse(source) is not None)
        if kind in _OF_ITEMS and not is_by_user:
            source = _items_table(source)
        shared = {role: column for role, column in self._columns.items() if role not in options.columns}
        options = options.model_copy(update={"columns": shared | options.columns})
        with open_table(source, kind, options, name=name, lenient=shared) as table:
            self._found_roles.update(role for role in table.declared if role in shared)
            self.readings[table.name] = table.reading
            yield table


@contextmanager
def read_ahead(given: Input, shared_columns: Mapping[str, str | int] | None = None) -> Iterator[Input]:
    """Yield an input whose `source` is the raw table at its path, so that a look at it costs no second read."""
    options = given.options.model_copy(
        update={"columns": {**(shared_columns or {}), **given.options.columns}}
    )
    with Scratch() as scratch:
        ahead = copy.copy(given)
        ahead.source = read_raw(given.source, "scored", str(given.source), options, list, scratch)
        yield ahead


def holds_scored_rows(given: Input, shared_columns: Mapping[str, str | int]) -> bool:
    """Return whether an input that was read ahead has both a label and a model's score."""
    mapping = {**shared_columns, **given.options.columns}
    shared = [role for role in shared_columns if role not in given.options.columns]
    try:
        names, _ = raw_roles(given.source, "scored", mapping, shared)
    except InputError:
        return False
    return "score" in names and not given.source.standard


@contextmanager
def _naming_python_settings() -> Iterator[None]:
    """Add a note on Python's spelling to an error that advises a setting, as messages spell those in TOML."""
    try:
        yield
    except InputError as error:
        if " = " in str(error):
            error.add_note(
                'In Python, settings go with their input: Input(source, columns={"role": "name"}).'
            )
        raise


def _items_table(given: Any) -> Any:
    """Return a table for items, which may also be given as their bare ids."""
    if isinstance(given, str | PurePath | pl.LazyFrame) or hasattr(given, "columns"):
        return given
    if hasattr(given, "isna") and not hasattr(given, "name"):  # a pandas array, as `unique` gives
        given = id_series(given.to_numpy(dtype=object))
    ids = given if hasattr(given, "__array__") else list(given)
    return pl.Series("item_id", without_tensors(ids), strict=False).to_frame()
