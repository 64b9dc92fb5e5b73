"""Read any input but the log as a table whose columns are named for their roles."""

import errno
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from eval_core.common.spelling import normalised_name
from eval_core.errors import InputError
from eval_core.readers.column_names import DICTIONARY_KEY, QUERY_NAMES
from eval_core.readers.file_options import FileOptions
from eval_core.readers.sources.file import damaged
from eval_core.readers.tables.draft import Draft
from eval_core.readers.tables.layouts import KEYS, LAYOUTS, ROLES, needed_columns
from eval_core.readers.tables.layouts import Kind as Kind
from eval_core.readers.tables.one_path import checked_draft
from eval_core.readers.tables.raw import KEEP, POSITION, Scratch, place_among
from eval_core.readers.tables.raw_reading import read_raw
from eval_core.readers.tables.rivals.other_grade import unused_amounts

_ROWS_IN_MEMORY = 2_000_000
_DEFAULTS = FileOptions()


@dataclass(frozen=True)
class Table:
    """An input's rows in their own order, with columns named for their roles. Ranks count from 1."""

    name: str
    rows: pl.LazyFrame
    frame: pl.DataFrame | None  # the same rows, if they are in memory
    place: Callable[[int], str]  # where a row, counted from 0, is in the input; may be slow
    names: dict[str, str]  # by role, the input's own name of the column
    declared: Collection[str] = ()  # the roles that the user named or waived
    # Of what was dropped, by its name in `data_quality`.
    counts: Mapping[str, int] = field(default_factory=dict)
    amounts: Callable[[], list[str]] = list  # the unused columns that hold numbers other than ids and times

    @property
    def roles(self) -> list[str]:
        return self.rows.collect_schema().names() if self.frame is None else self.frame.columns

    @property
    def is_dictionary(self) -> bool:
        return self.names.get("user") == DICTIONARY_KEY

    @property
    def has_loose_key(self) -> bool:
        """Whether the table's only key could be users or requests, as a `query_id` or a dictionary's keys can."""
        return self.is_dictionary or self._has_query_key

    @property
    def reading(self) -> str:
        """How the input was read, such as `user=user_id, item=item_id, grade=clicked`."""
        columns = {role: name for role, name in self.names.items() if role in ROLES and name != POSITION}
        shown_roles = {"user": "request"} if self._has_query_key else {}
        return ", ".join(f"{shown_roles.get(role, role)}={name}" for role, name in columns.items())

    def with_frame(self, frame: pl.DataFrame) -> "Table":
        """Return the table with other columns for the same rows."""
        return replace(self, rows=frame.lazy(), frame=frame)

    def collect(self) -> pl.DataFrame:
        return self.rows.collect() if self.frame is None else self.frame

    @property
    def _has_query_key(self) -> bool:
        keys = [self.names[role] for role in KEYS if role in self.names]
        return len(keys) == 1 and normalised_name(keys[0]) in QUERY_NAMES


@contextmanager
def open_table(
    source: object,
    kind: Kind,
    options: FileOptions = _DEFAULTS,
    *,
    name: str | None = None,
    timezone: str = "UTC",
    lenient: bool | Collection[str] = False,
) -> Iterator[Table]:
    """Read a path, glob, folder, URL or frame. The rows may be in temporary files until the context ends.

    For the `lenient` roles, or for all, `options.columns` may name columns that this input lacks.

    >>> with open_table(pl.DataFrame({"userId": [1], "items": [[7, 5]]}), "lists") as table:
    ...     table.rows.collect().rows()
    [(1, 7, 1), (1, 5, 2)]
    """
    shared = options.columns if lenient is True else lenient or ()
    with Scratch() as scratch:
        needed = partial(needed_columns, kind, options, shared)
        raw = read_raw(source, kind, name or kind, options, needed, scratch)
        try:
            yield _finished(checked_draft(raw, kind, options, shared, timezone, scratch), scratch)
        except pl.exceptions.ComputeError as error:
            if "No space left" in str(error):
                raise OSError(errno.ENOSPC, "No space left on device") from error
            # Damage in the body of a file shows only when its rows are read.
            if raw.frame is None and "parquet" in str(error).lower():
                raise damaged(raw.name, error) from error
            raise


def concatenated(tables: Sequence[Table]) -> Table:
    """Return the rows of several tables of one kind as one table."""
    first = tables[0]
    if len(tables) == 1:
        return first
    roles = first.roles
    for table in tables[1:]:
        if unshared := set(roles) ^ set(table.roles):
            raise InputError(
                f"Only one of {first.name} and {table.name} has a {min(unshared)} column. Give it to both, or "
                f'leave it out with columns = {{ {min(unshared)} = "" }}.'
            )
    rows = pl.concat([table.rows.select(roles) for table in tables], how="vertical_relaxed")
    frame = rows.collect() if all(table.frame is not None for table in tables) else None
    return Table(
        " and ".join(table.name for table in tables),
        rows if frame is None else frame.lazy(),
        frame,
        partial(place_among, tables),
        first.names,
        counts=sum((Counter(table.counts) for table in tables), Counter()),
        amounts=first.amounts,
    )


def _finished(draft: Draft, scratch: Scratch) -> Table:
    """Return the draft's roles as a table. What was converted is stored, in memory or in a temporary file."""
    raw = draft.raw
    layout_roles = [role for role in LAYOUTS[draft.kind].roles if role in draft.names]
    names = {role: draft.names[role] for role in layout_roles} | draft.names
    amounts = partial(unused_amounts, draft)
    if draft.is_unchanged and raw.frame is not None:
        columns = pl.DataFrame([raw.frame.get_column(name).alias(role) for role, name in names.items()])
        return Table(
            raw.name, columns.lazy(), columns, raw.place, names, draft.declared, draft.counts, amounts
        )
    rows = draft.untraced.select(list(names))
    frame = None
    is_costly = draft.is_costly or KEEP in raw.schema
    if raw.frame is not None or (is_costly and draft.measure(pl.len())[0] <= _ROWS_IN_MEMORY):
        frame = rows.collect()
        rows = frame.lazy()
    elif is_costly:
        rows = scratch.saved(rows)
    return Table(raw.name, rows, frame, draft.place, names, draft.declared, draft.counts, amounts)
