"""Read a table of eligibility, and the attributes of users that it is matched with."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from eval_core.common.arrays import mark
from eval_core.common.clean_ids import WHOLE_NUMBER
from eval_core.common.ids import Vocabulary
from eval_core.common.spelling import mapped_column, mentions
from eval_core.errors import InputError, suggestion
from eval_core.ranking.eligibility import EARLIEST, LATEST, Allowed, Periods
from eval_core.readers.column_names import is_index_name, setting, usual_columns
from eval_core.readers.tables.checked import CHUNK_ROWS
from eval_core.readers.tables.layouts import LAYOUTS, PERIOD
from eval_core.readers.tables.table import Table
from eval_core.readers.user_rows import one_row_per_user

_SCOPE = "nightrank.scope"
_ROWS_BEFORE_MERGING = 12_000_000
_NO_VALUE = ["", "\\N", "NULL", "null", "NaN", "nan", "<NA>"]  # NA is a country, and a region


@dataclass(frozen=True)
class UserValues:
    """Each user's values of the attributes that eligibility matches."""

    name: str
    user_ids: pl.Series
    values: pl.DataFrame  # a column for each that is matched, in one spelling


@dataclass(frozen=True)
class EligibilityTable:
    name: str
    item_ids: pl.Series  # of all its rows, whatever their time
    scopes: pl.DataFrame  # a column for each that is matched, in one spelling. Null matches everything
    allowed: Allowed  # the rows that overlap the span that was read, as indices into `item_ids` and `scopes`
    users: UserValues | None
    counts: Mapping[str, int]

    def items_during(self, start: int, end: int) -> pl.Series:
        """Return the items that are eligible for someone at some time from `start` up to `end`."""
        allowed = self.allowed
        is_eligible = np.zeros(len(self.item_ids), dtype=bool)
        mark(
            allowed.items.item.compress((allowed.start < end) & (allowed.end > start)), is_present=is_eligible
        )
        return self.item_ids.filter(is_eligible)


def further_columns(table: Table) -> list[str]:
    """Return the columns of a table of eligibility that have no role."""
    return [name for name in table.roles if name not in LAYOUTS["eligibility"].roles]


def read_eligibility(
    table: Table, match: Sequence[str], users: Table | None, span: tuple[int, int], where: str | None
) -> EligibilityTable:
    """Keep the rows that hold at some time of the span. `where` is the filter that the table was read with."""
    _refuse_rows_by_user(table)
    columns = list(dict.fromkeys(_matched_column(table, further_columns(table), name) for name in match))
    _refuse_unmatched(table, columns, where)
    rows = _with_row_per_value(table, columns)
    _refuse_open_repeats(table, rows, columns)
    user_values = _user_values(users, columns) if users and columns else None

    items = Vocabulary(table.rows.select(pl.col("item").unique().sort()).collect(engine="streaming")["item"])
    if not len(items):
        raise InputError(
            f"{table.name} has no rows, so it allows nothing. Check the job that wrote it, and any `where`."
        )
    spellings = rows.select(columns).unique().collect(engine="streaming")
    in_one_spelling = spellings.select(_one_spelling(column) for column in spellings)
    scopes = in_one_spelling.unique().sort(columns) if columns else in_one_spelling
    if columns:
        coded = in_one_spelling.join(
            scopes.with_row_index(_SCOPE), columns, nulls_equal=True, maintain_order="left"
        )
        rows = rows.join(spellings.with_columns(coded[_SCOPE]).lazy(), columns, nulls_equal=True)
    else:
        rows = rows.with_columns(pl.lit(0).alias(_SCOPE))

    allowed = Allowed.of(_merged(_chunks(rows, items, span)), max(len(scopes), 1), len(items))
    return EligibilityTable(table.name, items.ids, scopes, allowed, user_values, table.counts)


def _chunks(rows: pl.LazyFrame, items: Vocabulary, span: tuple[int, int]) -> Iterator[Periods]:
    """Yield the rows that bear on the span, each with one key for its scope and its item."""
    present = rows.collect_schema()
    start, end = (
        pl.col(role).dt.epoch("us").fill_null(open_end) if role in present else pl.lit(open_end, pl.Int64)
        for role, open_end in zip(PERIOD, (EARLIEST, LATEST), strict=True)
    )
    bearing = rows.select("item", _SCOPE, start=start, end=end).filter(
        pl.col("start") < span[1], pl.col("end") > span[0], pl.col("start") < pl.col("end")
    )
    for chunk in bearing.collect_batches(chunk_size=CHUNK_ROWS, maintain_order=False):
        key = chunk[_SCOPE].to_numpy().astype(np.int64) * len(items) + items.encode(chunk["item"])
        yield Periods(key, chunk["start"].to_numpy(), chunk["end"].to_numpy())


def _merged(chunks: Iterator[Periods]) -> Periods:
    """Merge adjoining periods as they come, so that a row per day takes no more room than one long period."""
    held = [Periods(*np.empty((3, 0), dtype=np.int64))]

    def merged() -> Periods:
        rows = Periods(*map(np.concatenate, zip(*held, strict=True)))
        held.clear()
        return rows.merged()

    for chunk in chunks:
        held.append(chunk)
        if sum(len(periods.key) for periods in held[1:]) > max(len(held[0].key), _ROWS_BEFORE_MERGING):
            held.append(merged())
    return merged()


def _user_values(users: Table, columns: Sequence[str]) -> UserValues:
    present = [name for name in users.roles if name != "user"]
    names = [_matched_column(users, present, name) for name in columns]
    values = users.rows.select("user", *names).collect()
    rows = one_row_per_user(users, values.with_columns(_one_spelling(values[name]) for name in names))
    return UserValues(users.name, rows["user"], rows[names].rename(dict(zip(names, columns, strict=True))))


def _one_spelling(values: pl.Series) -> pl.Series:
    """Return text in lower case and without padding, with 7.0 as 7, and with null for an empty cell."""
    distinct = values.unique().drop_nulls()
    text = distinct.str.strip_chars().replace(_NO_VALUE, None)
    plain = text.str.normalize().str.to_lowercase().str.replace(WHOLE_NUMBER, "${1}")
    return values.replace_strict(distinct, plain, return_dtype=pl.String) if len(distinct) else values


def _matched_column(table: Table, present: Sequence[str], wanted: str) -> str:
    column = mapped_column(present, wanted)
    if column is None:
        remedy = suggestion(wanted, present) if present else "Add it."
        raise InputError(
            f"{table.name} has no column '{wanted}', by which eligibility matches users. Both the table of "
            f"eligibility and the users' attributes need that column, with one value for each user. {remedy}"
        )
    return column


def _refuse_rows_by_user(table: Table) -> None:
    if by_user := usual_columns(further_columns(table), "user"):
        raise InputError(
            f"{table.name} has the user column '{by_user[0]}', but eligibility is set by users' attributes, and "
            "not user by user. Give users who may see the same items the same value of an attribute, such as a "
            "plan, and write the rows for those values. If the column limits nothing, set unused = "
            f'["{by_user[0]}"].'
        )


def _refuse_unmatched(table: Table, matched: Sequence[str], where: str | None) -> None:
    """Raise for a further column that could limit what a row allows, unless it is empty or `where` keeps one value."""
    for name in further_columns(table):
        if name in matched or is_index_name(name):
            continue
        values = table.rows.select(name).unique().head(2).collect(engine="streaming")[name]
        if values.is_null().all() or (mentions(where, name) and len(values) == 1):
            continue
        as_time = "".join(
            f" If it is when a row {verb}, set {setting(role, name)}."
            for role, verb in zip(PERIOD, ("starts", "no longer holds"), strict=True)
            if role not in table.roles
        )
        raise InputError(
            f"{table.name}: each row makes its item eligible, and it is unclear whether the column '{name}' "
            "limits that. If the column must equal an attribute of the user, name it in `match`, or in Python "
            f"give `users=` with that column.{as_time} To keep only some rows, set `where`. If the column limits "
            f'nothing else, set unused = ["{name}"].'
        )


def _with_row_per_value(table: Table, columns: Sequence[str]) -> pl.LazyFrame:
    """Return the rows with text in these columns. A list stands for each of its values, and an empty one for none."""
    rows = table.rows
    for name in columns:
        if isinstance(rows.collect_schema()[name], pl.List | pl.Array):
            rows = rows.explode(name, empty_as_null=False, keep_nulls=True)
        dtype = rows.collect_schema()[name]
        if dtype.is_nested():
            raise InputError(
                f"{table.name}: the column '{name}' holds {dtype}. Give it one value in each row, or a list of values."
            )
    return rows.with_columns(pl.col(name).cast(pl.String) for name in columns)


def _refuse_open_repeats(table: Table, rows: pl.LazyFrame, matched: Sequence[str]) -> None:
    """Raise for a row per day without an end, which would allow an item for ever after its first day."""
    if "from" not in table.roles or "until" in table.roles:
        return
    starts = rows.group_by("item", *matched).agg(pl.col("from").n_unique())
    repeated = starts.filter(pl.col("from") > 1).sort("item").head(1).collect(engine="streaming")
    if len(repeated):
        raise InputError(
            f"{table.name}: the item '{repeated['item'][0]}' has rows with different start times, and without "
            "`until` each row holds for ever. Add a column `until`, with the time at which each row ends."
        )
