"""Read any input but the log as a table whose columns are named for their roles."""

import errno
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from eval_core.common.clean_ids import MISSING, ROUNDED, WHOLE_NUMBER, without_blanks
from eval_core.common.spelling import plain
from eval_core.errors import InputError
from eval_core.readers.names import DICTIONARY_KEY, ITEM_LIST_NAMES, USUAL_NAMES
from eval_core.readers.options import FileOptions
from eval_core.readers.parsing.notations import NotTimesError
from eval_core.readers.sources.files import unused_path
from eval_core.readers.tables import columns
from eval_core.readers.tables.ambiguity import refuse_ambiguous, splitting_session
from eval_core.readers.tables.cells import explode_lists, holds_lists
from eval_core.readers.tables.draft import Draft
from eval_core.readers.tables.kinds import IDS, KEYS, LAYOUTS, ROLES, column_roles, source_roles
from eval_core.readers.tables.kinds import Kind as Kind
from eval_core.readers.tables.mixtures import MODEL_OR_DATE_NAMES, refuse_mixture
from eval_core.readers.tables.raw import KEEP, ORIGIN, RawTable, Scratch, place_among
from eval_core.readers.tables.raw_reading import read_raw

_ROWS_IN_MEMORY = 2_000_000
_DEFAULTS = FileOptions()


@dataclass(frozen=True)
class Table:
    """An input's rows in their own order, with columns named for their roles."""

    name: str
    rows: pl.LazyFrame
    frame: pl.DataFrame | None  # the same rows, if they are in memory
    empty_lists: int  # users whose list was given, but empty
    place: Callable[[int], str]  # where a row, counted from 0, is in the source; may be slow
    names: dict[str, str]  # by role, the source's own name of the column
    declared: Collection[str] = ()  # the roles that the user named or waived
    session: Callable[[], str | None] = lambda: None  # finds an unused column that splits a user's rows

    @property
    def roles(self) -> list[str]:
        return self.rows.collect_schema().names() if self.frame is None else self.frame.columns

    @property
    def is_dictionary(self) -> bool:
        return self.names.get("user") == DICTIONARY_KEY

    @property
    def has_loose_key(self) -> bool:
        """Whether its one key may mean users as well as requests, as a `query_id` does."""
        keys = [self.names[role] for role in KEYS if role in self.names]
        return len(keys) == 1 and plain(keys[0]) in ("queryid", "qid", "query", plain(DICTIONARY_KEY))

    @property
    def reading(self) -> str:
        """How the source was read, such as `user=user_id, item=item_id, grade=clicked`."""
        return ", ".join(f"{role}={column}" for role, column in self.names.items() if role in ROLES)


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

    For the `lenient` roles, or for all, `options.columns` may name columns that this source lacks.

    >>> with open_table(pl.DataFrame({"userId": [1], "items": [[7, 5]]}), "lists") as table:
    ...     table.rows.collect().rows()
    [(1, 7, 1), (1, 5, 2)]
    """
    shared = options.columns if lenient is True else lenient or ()
    with Scratch() as scratch:
        needed = partial(_needed, kind, options, shared)
        read = read_raw(source, kind, name or kind, options, needed, scratch)
        try:
            yield _table(read, kind, options, timezone, shared, scratch)
        except pl.exceptions.ComputeError as error:
            if "No space left" in str(error):
                raise OSError(errno.ENOSPC, "No space left on device") from error
            # Damage in the body of a file shows only when its rows are read.
            if read.frame is None and "parquet" in str(error).lower():
                raise InputError(f"{read.name}: the file is damaged ({error}). Export it again.") from error
            raise


def concatenated(tables: Sequence[Table]) -> Table:
    """Return the rows of several tables of one kind as one table."""
    first = tables[0]
    if len(tables) == 1:
        return first
    roles = list(first.rows.collect_schema())
    for table in tables[1:]:
        if odd := set(roles) ^ set(table.rows.collect_schema()):
            raise InputError(
                f"Only one of {first.name} and {table.name} has a {min(odd)} column. Give it to both, or "
                f'leave it out with columns = {{ {min(odd)} = "" }}.'
            )
    rows = pl.concat([table.rows.select(roles) for table in tables], how="vertical_relaxed")
    frame = rows.collect() if all(table.frame is not None for table in tables) else None
    return Table(
        " and ".join(table.name for table in tables),
        rows if frame is None else frame.lazy(),
        frame,
        sum(table.empty_lists for table in tables),
        partial(place_among, tables),
        first.names,
    )


def _table(
    source: RawTable, kind: Kind, options: FileOptions, zone: str, shared: Collection[str], scratch: Scratch
) -> Table:
    _refuse_swapped_trec(source, kind, options, shared)
    names, declared = source_roles(source, kind, options.columns, shared)
    if kind == "lists":
        refuse_mixture(source, names, declared)
    refuse_ambiguous(source, kind, names, declared)
    if "rank" in names and "score" in names:
        by_score = "rank" not in declared and ("score" in declared or kind == "scored")
        del names["rank" if by_score else "score"]
    table = _renamed(source, kind, names, options, zone) or _converted(
        source, kind, names, options, zone, scratch
    )
    session = table.session if "request" in declared else partial(splitting_session, source, names)
    return replace(table, declared=declared, session=session)


def _refuse_swapped_trec(source: RawTable, kind: Kind, options: FileOptions, shared: Collection[str]) -> None:
    if source.trec == {"relevance": "run", "lists": "qrels"}.get(kind, "") and set(options.columns) <= set(
        shared
    ):
        raise InputError(
            f"{source.name}: its lines have the form of a TREC {source.trec} file, which cannot be the "
            f"{'truth' if kind == 'relevance' else 'lists'}. Check the order of the inputs. A table needs a row "
            "for each user and item."
        )


def _needed(kind: Kind, options: FileOptions, shared: Collection[str], present: list[str]) -> list[str]:
    """Return the columns that may get a role or stop the work, or all where their names cannot tell."""
    try:
        names = column_roles("", present, kind, options.columns, shared)
    except InputError:
        return present
    lacks_key = kind == "lists" and not set(KEYS) & set(names)
    if options.by_position or lacks_key or (kind == "relevance" and "grade" not in names):
        return present
    known = USUAL_NAMES | MODEL_OR_DATE_NAMES
    return [column for column in present if column in names.values() or plain(column) in known]


def _renamed(
    source: RawTable, kind: Kind, names: dict[str, str], options: FileOptions, zone: str
) -> Table | None:
    """Return the table at once if its columns need nothing but new names."""
    schema = source.schema
    if KEEP in schema or LAYOUTS[kind].keeps_other_columns or options.list_separator:
        return None
    if "time" in names and (options.timezone or zone) != "UTC":
        return None
    if kind in ("lists", "scored") and not {"rank", "score"} & set(names):
        return None
    if not all(
        name in schema and _is_clean(source, role, name, schema[name]) for role, name in names.items()
    ):
        return None
    if source.frame is not None:
        frame = pl.DataFrame([source.frame.get_column(name).alias(role) for role, name in names.items()])
        return Table(source.name, frame.lazy(), frame, 0, source.place, names)
    cells = {
        role: without_blanks(pl.col(name)) if schema[name] == pl.String else pl.col(name)
        for role, name in names.items()
    }
    return Table(source.name, source.rows.select(**cells), None, 0, source.place, names)


def _converted(
    source: RawTable, kind: Kind, names: dict[str, str], options: FileOptions, zone: str, scratch: Scratch
) -> Table:
    draft, empty_lists = Draft(source, source.kept.select(ORIGIN, **names), names), 0
    ranked = kind == "lists"
    if kind not in ("items", "scored") and "item" in names and holds_lists(draft, options, ranked=ranked):
        draft, empty_lists = explode_lists(draft, options, ranked=ranked)
    return _materialised(_typed(draft, kind, options, zone, scratch), empty_lists, scratch)


def _is_clean(source: RawTable, role: str, name: str, dtype: pl.DataType) -> bool:
    """Return whether a column has its role's type and needs no tidying."""
    if role == "time":
        return dtype == pl.Datetime("us") and getattr(dtype, "time_zone", None) is None
    if role not in IDS or dtype != pl.String:
        return dtype.is_integer() or (role not in IDS and dtype in (pl.Float32, pl.Float64))
    if plain(name) in ITEM_LIST_NAMES:
        return False
    cells, cell = source.rows.select(name), pl.col(name)
    if source.frame is not None and (source.frame.get_column(name) == "").any():
        return False
    # Only a column of numbers can have had some rounded or saved as floats, so other text is not searched.
    first = cells.head(1).collect().to_series()
    if all(
        text not in (None, "", *MISSING) and not re.match(f"{WHOLE_NUMBER}|{ROUNDED}", text) for text in first
    ):
        return True
    return (
        not cells.select((cell.str.ends_with(".0") | cell.str.contains("+", literal=True)).any())
        .collect(engine="streaming")
        .item()
    )


def _typed(draft: Draft, kind: Kind, options: FileOptions, zone: str, scratch: Scratch) -> Draft:
    """Return the draft with each column in its role's type."""
    if kind == "attributes":
        flat = [name for name in draft.names if name != "user" and not draft.dtype(name).is_nested()]
        others = [pl.col(name).cast(pl.String) for name in flat]
        return draft.with_rows(draft.rows.select(ORIGIN, columns.ids(draft, "user"), *others))
    if kind == "items":
        others = [
            pl.col(name).cast(pl.String) if name == "title" else columns.attribute(draft, name, options)
            for name in draft.names
            if name != "item"
        ]
        return draft.with_rows(draft.rows.with_columns(columns.ids(draft, "item").alias("item"), *others))
    roles = [role for role in LAYOUTS[kind].roles if role in draft.rows.collect_schema()]
    if kind in ("lists", "scored"):
        if not {"rank", "score"} & set(roles):
            raise InputError(
                f"{draft.source.name}: no rank or score column, and the order of rows is not trusted. "
                'Add one, or name it with columns = { score = "..." } if higher is better, '
                'or with columns = { rank = "..." } if 1 is best.'
            )
        roles = [role for role in roles if role != "score" or "rank" not in roles]
    if "time" in roles:
        try:
            draft = columns.with_times(draft, options, zone, scratch)
        except NotTimesError:
            if kind != "pairs":
                raise
            roles.remove("time")  # a history that only numbers its events has no times
            draft = replace(draft, names={role: draft.names[role] for role in roles})
    cells = {role: _typed_column(draft, role, options) for role in roles}
    if draft.source.trec:
        cells = _by_trec_rules(cells)
    return draft.with_rows(draft.rows.select(ORIGIN, **cells))


def _typed_column(draft: Draft, role: str, options: FileOptions) -> pl.Expr:
    if role in IDS:
        return columns.ids(draft, role)
    return pl.col(role) if role == "time" else columns.numbers(draft, role, options.decimal)


def _by_trec_rules(cells: dict[str, pl.Expr]) -> dict[str, pl.Expr]:
    """Apply trec_eval's rules: a negative grade is 0, and the order is by score, then id as text, descending."""
    if "grade" in cells:
        return cells | {"grade": cells["grade"].clip(lower_bound=0)}
    if not {"user", "score"} <= set(cells):
        return cells
    score = cells["score"].cast(pl.Float64)
    order = pl.struct(score + 0.0, pl.col("item")).rank("ordinal", descending=True).over("user")
    # A score that is no number gives no rank, which is refused as any missing rank is.
    return {
        "user": cells["user"],
        "item": cells["item"],
        "rank": pl.when(score.is_not_nan()).then(order.cast(pl.Int64)),
    }


def _materialised(draft: Draft, empty_lists: int, scratch: Scratch) -> Table:
    """Convert once, into memory or a temporary file, however often the rows are read."""
    source = draft.source
    if source.frame is not None or draft.measure(pl.len())[0] <= _ROWS_IN_MEMORY:
        whole = draft.rows.collect()
        traced, frame = whole.lazy(), whole.drop(ORIGIN)
    else:
        draft.rows.sink_parquet(copy := unused_path(scratch.folder), compression="lz4")
        traced, frame = pl.scan_parquet(copy, glob=False, hive_partitioning=False), None

    def place(row: int) -> str:
        return source.place(traced.select(ORIGIN).slice(row, 1).collect().item())

    return Table(source.name, traced.drop(ORIGIN), frame, empty_lists, place, draft.names)
