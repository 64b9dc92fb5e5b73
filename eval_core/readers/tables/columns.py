"""Convert a draft's columns to numbers, times and attributes, or raise for the first cell that does not convert."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import polars as pl
import polars.selectors as cs

from eval_core.common.clean_ids import MISSING
from eval_core.errors import InputError
from eval_core.readers.file_options import FileOptions
from eval_core.readers.parsing import notations
from eval_core.readers.parsing.notations import NotTimesError
from eval_core.readers.possible_grades import TRUTH_VALUES, unused_columns
from eval_core.readers.tables.draft import Draft, unused
from eval_core.readers.tables.layouts import EXPERIMENT_NAMES, IDS, LAYOUTS, LIFTS, PERIOD
from eval_core.readers.tables.raw import ORIGIN, POSITION, Scratch

TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)
_TIME_TEXT = "nightrank.time"
# How a period without a start or an end is written. The last is the end of 9999, compact and in a spreadsheet.
_OPEN_END = r"(?i)^-?infinity$|^NaT$|^(\d\d?[-/.]\d\d?[-/.])?(9999|0001)\b|^(99991231(\d{6})?|2958465)\b"
_CELLS_FOR_NOTATION = 10_000


def with_numbers(draft: Draft, decimal: str | None, roles: Collection[str] = ()) -> Draft:
    """Return the draft with these roles, or else its ranks, scores, grades and rewards, as integers or floats."""
    roles = roles or [role for role in draft.names if role not in (*IDS, "time")]
    numbers = {role: _numbers(draft, role, decimal) for role in roles if not _is_number(draft.dtype(role))}
    has_text = any(draft.dtype(role) in TEXT_TYPES for role in numbers)
    return draft.with_rows(draft.rows.with_columns(**numbers), is_costly=has_text) if numbers else draft


def with_attributes(draft: Draft, options: FileOptions) -> Draft:
    """Return a draft of users with its attributes as text, or one of items with theirs in their own types."""
    names = [name for name in draft.names if name not in LAYOUTS[draft.kind].required]
    if draft.kind == "items":
        draft = draft.with_rows(
            draft.rows.with_columns(cs.categorical().cast(pl.String), cs.enum().cast(pl.String))
        )
        cells = [_item_attribute(draft, name, options) for name in names]
        return draft.with_rows(draft.rows.with_columns(cells))
    for name in names:
        if draft.dtype(name).is_nested():
            draft = draft.without_role(name)
    return draft.with_rows(
        draft.rows.with_columns(pl.col(name).cast(pl.String) for name in names if name in draft.names)
    )


def with_times(draft: Draft, role: str, options: FileOptions, zone: str, scratch: Scratch) -> Draft:
    """Return the draft with a role's times in UTC. One without a zone is in the input's own, or else in `zone`."""
    zone = options.timezone or zone
    dtype = draft.dtype(role)
    has_zone = isinstance(dtype, pl.Datetime) and dtype.time_zone is not None
    if not has_zone and not (dtype in (pl.Datetime, pl.Date) and zone == "UTC"):
        try:
            return _with_parsed_times(draft, role, options.time_format, zone, scratch)
        except NotTimesError:
            if draft.kind != "pairs":
                raise
            return draft.without_role(role)  # a history that only numbers its events has no times
    if dtype == pl.Datetime("us"):
        return draft
    time = pl.col(role).dt.convert_time_zone("UTC").dt.replace_time_zone(None) if has_zone else pl.col(role)
    return draft.with_rows(draft.rows.with_columns(time.cast(pl.Datetime("us"))), is_costly=False)


def with_period(draft: Draft, options: FileOptions, zone: str, scratch: Scratch) -> Draft:
    """Return the draft with any `from` and `until` in UTC, and null for an open end."""
    for role in (role for role in PERIOD if role in draft.names):
        dtype = draft.dtype(role)
        if dtype in TEXT_TYPES or dtype.is_numeric():
            text = pl.col(role).cast(pl.String).str.strip_chars()
            is_open = text.is_in(["", *MISSING]) | text.str.contains(_OPEN_END)
            draft = draft.with_rows(draft.rows.with_columns(pl.when(~is_open).then(text)))
        elif dtype in (pl.Datetime, pl.Date) and (options.timezone or zone) != "UTC":
            is_real = pl.col(role).dt.year().is_between(2, 9998)
            draft = draft.with_rows(draft.rows.with_columns(pl.when(is_real).then(role)))
        if draft.has_row(pl.col(role).is_not_null()):
            draft = with_times(draft, role, options, zone, scratch)
        else:
            draft = draft.with_rows(draft.rows.with_columns(pl.lit(None, pl.Datetime("us")).alias(role)))
    if set(PERIOD) <= draft.names.keys():
        first, last = (draft.names[role] for role in PERIOD)
        cause = f"its '{last}' is before its '{first}'. Correct the row, or name the columns with `columns`."
        draft.refuse_any(pl.col("until") < pl.col("from"), "until", cause)
    return draft


def with_lifts(draft: Draft, options: FileOptions, zone: str, scratch: Scratch) -> Draft:
    """Return a draft of experiments in its types. A further column says which numbers had a percent sign."""
    for role in EXPERIMENT_NAMES:
        if draft.dtype(role).is_nested():
            raise wrong_type(draft, role, "text")
    texts = {role: pl.col(role).cast(pl.String).str.strip_chars() for role in EXPERIMENT_NAMES}
    signs = {}
    for role in LIFTS:
        signs[percent_sign(role)] = pl.lit(False)
        if draft.dtype(role) in TEXT_TYPES:
            text = pl.col(role).cast(pl.String).str.strip_chars().str.replace("\N{MINUS SIGN}", "-")
            signs[percent_sign(role)] = text.str.ends_with("%").fill_null(False)
            texts[role] = text.str.strip_suffix("%")
    draft = draft.with_rows(draft.rows.with_columns(**texts, **signs))
    draft = replace(draft, names=draft.names | {name: name for name in signs})
    return with_times(with_numbers(draft, options.decimal, LIFTS), "start", options, zone, scratch)


def percent_sign(role: str) -> str:
    """Return the name of the column that says which of a role's numbers had a percent sign."""
    return f"nightrank.percent.{role}"


def loose_numbers(draft: Draft, column: str) -> pl.Expr:
    """Return any column as floats, with null for what is no number. Nothing is refused."""
    cell = pl.col(column)
    if draft.dtype(column) in TEXT_TYPES:
        text = cell.cast(pl.String).str.to_lowercase()
        cell = text.replace(TRUTH_VALUES).str.replace(",", ".", literal=True)
    return cell.cast(pl.Float64, strict=False).fill_nan(None)


def is_scalar(dtype: pl.DataType) -> bool:
    """Return whether a column holds numbers, flags or text."""
    return dtype.is_numeric() or dtype in (pl.Boolean, *TEXT_TYPES)


def unused_scalars(draft: Draft) -> list[str]:
    """Return the unused columns that could hold a grade or a score, by their names and types."""
    names = unused_columns([name for name in draft.unused_names if name != POSITION], {})
    return [name for name in names if is_scalar(draft.dtype(unused(name)))]


def wrong_type(draft: Draft, role: str, wanted: str) -> InputError:
    return InputError(
        f"{draft.raw.name}: column '{draft.names[role]}' holds {draft.dtype(role)}, but the {role} must be "
        f"{wanted}. Convert it, or name another column with `columns`."
    )


def _is_number(dtype: pl.DataType) -> bool:
    """Return whether NumPy has the type as it is."""
    return (dtype.is_integer() and dtype not in (pl.Int128, pl.UInt128)) or dtype in (pl.Float32, pl.Float64)


def _numbers(draft: Draft, role: str, decimal: str | None) -> pl.Expr:
    dtype = draft.dtype(role)
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return pl.col(role).cast(pl.Float64)
    if dtype not in TEXT_TYPES:
        raise wrong_type(draft, role, "numbers")
    text = pl.col(role).cast(pl.String)
    integer = text.cast(pl.Int64, strict=False)
    fraction = text.cast(pl.Float64, strict=False)
    cells, integers, fractions = draft.measure(text.count(), integer.count(), fraction.count())
    if cells == integers:
        return integer
    return fraction if cells == fractions and decimal != "," else _written_numbers(draft, role, decimal)


def _written_numbers(draft: Draft, role: str, decimal: str | None) -> pl.Expr:
    """Return numbers that have a decimal comma or grouped thousands, or are words such as `true`."""
    text = pl.col(role).cast(pl.String).str.strip_chars()
    text = text.str.to_lowercase().replace_strict(TRUTH_VALUES, default=text)
    text = pl.when(~text.is_in(["", *MISSING]) | (text.str.to_lowercase() == "nan")).then(text)
    with_commas = draft.first(pl.when(text.str.contains(",", literal=True)).then(text), _CELLS_FOR_NOTATION)
    if notation := notations.notation_of(with_commas, decimal):
        with_point = text.str.replace_all(notation.grouping, "").str.replace(",", ".", literal=True)
        text = pl.when(text.str.contains(notation.form)).then(with_point).otherwise(text)
    number = text.cast(pl.Float64, strict=False)
    draft.refuse_any(
        number.is_null() & text.is_not_null(),
        role,
        lambda cell: f"the {role} '{cell[:80]}' is not a plain number. {notations.number_remedy(cell)}",
    )
    return number


def _item_attribute(draft: Draft, name: str, options: FileOptions) -> pl.Expr:
    """Return an item attribute. Text becomes numbers if it holds nothing else, and lists if it has separators."""
    cell = pl.col(name)
    if name == "title":
        return cell.cast(pl.String)
    if draft.dtype(name) != pl.String:
        return cell
    separator = options.list_separator or "|"
    has_lists, has_leading_zeros = draft.measure(
        cell.str.contains(separator, literal=True).any(), cell.str.contains(r"^0\d").any()
    )
    if has_lists:
        return cell.str.split(separator).list.eval(pl.element().str.strip_chars())
    if not has_leading_zeros:
        with suppress(InputError):
            return _numbers(draft, name, options.decimal).alias(name)
    return cell


def _with_parsed_times(
    draft: Draft, role: str, time_format: str | None, zone: str, scratch: Scratch
) -> Draft:
    from eval_core.readers.tables.with_duckdb import utc_times  # DuckDB is slow to import

    cells = draft.rows.select(ORIGIN, pl.col(role).alias(draft.names[role]))
    times = utc_times(draft.raw, cells, time_format, zone, scratch).rename({"time": role})
    draft = draft.with_rows(pl.concat([draft.rows.rename({role: _TIME_TEXT}), times], how="horizontal"))
    draft.refuse_any(
        pl.col(role).is_null() & pl.col(_TIME_TEXT).is_not_null(),
        _TIME_TEXT,
        lambda cell: f"'{cell}' is not a time like the others. Fix it, or set time_format.",
    )
    return draft.with_rows(draft.rows.drop(_TIME_TEXT))
