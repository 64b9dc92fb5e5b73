"""The one reader of lists, relevance, histories, catalogues, attributes and impressions."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import polars as pl

from eval_core.common.clean_ids import MISSING, WHOLE_NUMBER, without_blanks
from eval_core.errors import InputError
from eval_core.readers.names import ITEM_LIST_NAMES, missing_column, plain
from eval_core.readers.options import FileOptions
from eval_core.readers.parsing.spelling import NotTimesError
from eval_core.readers.sources.files import unused_path
from eval_core.readers.tables import columns
from eval_core.readers.tables.draft import ORIGIN, Draft
from eval_core.readers.tables.kinds import IDS, KEYS, LAYOUTS, column_roles
from eval_core.readers.tables.kinds import Kind as Kind
from eval_core.readers.tables.mixtures import refuse_mixture, telling_columns
from eval_core.readers.tables.raw import KEEP, Scratch, Source, place_among, read_source
from eval_core.readers.tables.shapes import explode_lists, holds_lists

_ROWS_IN_MEMORY = 2_000_000
_DEFAULTS = FileOptions()


@dataclass(frozen=True)
class Table:
    """Columns named for their roles, in the source's order of rows."""

    name: str
    rows: pl.LazyFrame
    frame: pl.DataFrame | None  # the same rows, if they are in memory
    empty_lists: int  # users whose list was given, but empty
    place: Callable[[int], str]  # where a row, counted from 0, is in the source; may be slow
    names: dict[str, str]  # by role, the source's own name of the column

    @property
    def reading(self) -> str:
        """How the source was read, such as `user=user_id, item=item_id, grade=clicked`."""
        return ", ".join(f"{role}={column}" for role, column in self.names.items())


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
        read = read_source(source, kind, name or kind, options, needed, scratch)
        try:
            yield _table(read, kind, options, timezone, shared, scratch)
        except pl.exceptions.ComputeError as error:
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
    source: Source, kind: Kind, options: FileOptions, zone: str, shared: Collection[str], scratch: Scratch
) -> Table:
    schema = source.rows.collect_schema() if source.frame is None else source.frame.schema
    fields = _fields(schema)
    names = column_roles(source.name, list(fields), kind, options.columns, shared)
    if kind == "lists" and (len(source.parts) > 1 or telling_columns(list(schema))):
        kept = source.rows.filter(KEEP) if KEEP in schema else source.rows
        refuse_mixture(source, kept, telling_columns([name for name in schema if name not in names.values()]))
    if kind == "lists" and not set(KEYS) & set(names):
        _refuse_several_lists(source, fields, names)
    if table := _table_as_it_is(source, schema, kind, names, zone):
        return table
    rows = source.rows.with_row_index(ORIGIN)
    rows = rows.filter(KEEP) if KEEP in schema else rows
    draft = Draft(source, rows.select(ORIGIN, **{role: fields[name] for role, name in names.items()}), names)
    empty_lists = 0
    if kind not in ("items", "scored") and "item" in names and holds_lists(draft, ranked=kind == "lists"):
        draft, empty_lists = explode_lists(draft, ranked=kind == "lists")
    return _finished(_typed(draft, kind, options, zone, scratch), empty_lists, scratch)


def _fields(schema: pl.Schema) -> dict[str, pl.Expr]:
    """The columns, with the fields of each struct in its place, as in Amazon Personalize's output."""
    fields = {}
    for name, dtype in schema.items():
        if isinstance(dtype, pl.Struct):
            for inner in (field.name for field in dtype.fields):
                taken = inner in schema or inner in fields
                fields[f"{name}.{inner}" if taken else inner] = pl.col(name).struct.field(inner)
        elif name != KEEP:
            fields[name] = pl.col(name)
    return fields


def _refuse_several_lists(source: Source, fields: dict[str, pl.Expr], names: dict[str, str]) -> None:
    """Raise unless lists without a user are one list: an item or a first place twice means a missed column."""
    rows = source.rows.filter(KEEP) if KEEP in source.rows.collect_schema() else source.rows
    unused = [column for column in fields if column not in names.values()]
    repeats = rows.select(fields[names["item"]].is_duplicated().any()).collect().item()
    if unused and "rank" in names and not repeats:
        rank = fields[names["rank"]]
        repeats = rows.select((rank == rank.first()).sum() > 1).collect().item()
    is_listed = rows.select(fields[names["item"]]).collect_schema().dtypes()[0].is_nested()
    if repeats or ((is_listed or len(names) == 1) and rows.select(pl.len()).collect().item() > 1):
        raise missing_column(source.name, list(fields), "user")


def _needed(kind: Kind, options: FileOptions, shared: Collection[str], present: list[str]) -> list[str]:
    """The columns that will be used, or all where positions or types must tell."""
    if options.by_position:
        return present
    try:
        names = column_roles("", present, kind, options.columns, shared)
    except InputError:
        return present
    if kind == "lists" and not set(KEYS) & set(names):
        return present
    used = {*names.values(), *telling_columns(present)}
    return [column for column in present if column in used]


def _table_as_it_is(
    source: Source, schema: pl.Schema, kind: Kind, names: dict[str, str], zone: str
) -> Table | None:
    """The quick way, for a source whose columns only need their names changed."""
    if (
        KEEP in schema
        or LAYOUTS[kind].keeps_other_columns
        or not all(name in schema for name in names.values())
    ):
        return None
    if ("time" in names and zone != "UTC") or (
        kind in ("lists", "scored") and not {"rank", "score"} & set(names)
    ):
        return None
    used = {role: name for role, name in names.items() if role != "score" or "rank" not in names}
    if not all(_is_clean(source, role, name, schema[name]) for role, name in used.items()):
        return None
    if source.frame is not None:
        frame = pl.DataFrame([source.frame.get_column(name).alias(role) for role, name in used.items()])
        return Table(source.name, frame.lazy(), frame, 0, source.place, names)
    cells = {
        role: without_blanks(pl.col(name)) if schema[name] == pl.String else pl.col(name)
        for role, name in used.items()
    }
    return Table(source.name, source.rows.select(**cells), None, 0, source.place, names)


def _is_clean(source: Source, role: str, name: str, dtype: pl.DataType) -> bool:
    if role == "time":
        return dtype == pl.Datetime("us") and getattr(dtype, "time_zone", None) is None
    if role not in IDS or dtype != pl.String:
        return dtype.is_integer() or (role not in IDS and dtype in (pl.Float32, pl.Float64))
    if plain(name) in ITEM_LIST_NAMES:
        return False
    cells, cell = source.rows.select(name), pl.col(name)
    if source.frame is not None and (source.frame.get_column(name) == "").any():
        return False
    # Only a column of whole numbers can have had some saved as floats, so other text is not looked through.
    first = cells.head(1).collect().to_series()
    if all(text not in (None, "", *MISSING) and not re.match(WHOLE_NUMBER, text) for text in first):
        return True
    return not cells.select(cell.str.ends_with(".0").any()).collect(engine="streaming").item()


def _typed(draft: Draft, kind: Kind, options: FileOptions, zone: str, scratch: Scratch) -> Draft:
    if kind == "attributes":
        flat = [name for name in draft.names if name != "user" and not draft.dtype(name).is_nested()]
        others = [pl.col(name).cast(pl.String) for name in flat]
        return draft.with_rows(draft.rows.select(ORIGIN, columns.ids(draft, "user"), *others))
    if kind == "items":
        titles = [pl.col("title").cast(pl.String)] if "title" in draft.names else []
        return draft.with_rows(draft.rows.with_columns(columns.ids(draft, "item").alias("item"), *titles))
    roles = [role for role in LAYOUTS[kind].roles if role in draft.rows.collect_schema()]
    if kind in ("lists", "scored"):
        if not {"rank", "score"} & set(roles):
            raise InputError(
                f"{draft.source.name}: no rank or score column, and the order of rows is not trusted. "
                'Add one, or name it with columns = { rank = "..." }.'
            )
        roles = [role for role in roles if role != "score" or "rank" not in roles]
    if "time" in roles:
        try:
            draft = columns.with_times(draft, options, zone, scratch)
        except NotTimesError:
            if kind != "pairs":
                raise
            roles.remove("time")  # a history that only numbers its events has no times
    cells = {role: _typed_column(draft, role, options) for role in roles}
    if draft.source.is_trec:
        cells = _by_trec_rules(cells)
    return draft.with_rows(draft.rows.select(ORIGIN, **cells))


def _typed_column(draft: Draft, role: str, options: FileOptions) -> pl.Expr:
    if role in IDS:
        return columns.ids(draft, role)
    return pl.col(role) if role == "time" else columns.numbers(draft, role, options.decimal)


def _by_trec_rules(cells: dict[str, pl.Expr]) -> dict[str, pl.Expr]:
    """A negative grade is 0. The order is by score, then by document id as text, both descending."""
    if "grade" in cells:
        return cells | {"grade": cells["grade"].clip(lower_bound=0)}
    if "score" not in cells:
        return cells
    score = cells["score"].cast(pl.Float64)
    order = pl.struct(score + 0.0, pl.col("item")).rank("ordinal", descending=True).over("user")
    # A score that is no number gives no rank, which is refused as any missing rank is.
    return {
        "user": cells["user"],
        "item": cells["item"],
        "rank": pl.when(score.is_not_nan()).then(order.cast(pl.Int64)),
    }


def _finished(draft: Draft, empty_lists: int, scratch: Scratch) -> Table:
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
