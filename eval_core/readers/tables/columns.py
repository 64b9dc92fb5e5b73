"""Convert a draft's columns to ids, numbers and times, or raise for the first cell that is none."""

from contextlib import suppress

import polars as pl

from eval_core.common.clean_ids import INEXACT_ID, MISSING, can_be_ids, id_column, is_inexact
from eval_core.errors import InputError
from eval_core.readers.options import FileOptions
from eval_core.readers.parsing import notations
from eval_core.readers.tables.draft import Draft
from eval_core.readers.tables.raw import ORIGIN, Scratch
from eval_core.readers.unused import TRUTH_VALUES

_TIME_TEXT = "nightrank.time"


def ids(draft: Draft, role: str) -> pl.Expr:
    """Return a column of ids as integers or text."""
    dtype = draft.dtype(role)
    if not can_be_ids(dtype):
        raise _wrong_type(draft, role, "whole numbers or text")
    if not dtype.is_integer():
        draft.refuse_any(
            is_inexact(pl.col(role), dtype),
            role,
            lambda value: (
                f"the {role} id {value} is {INEXACT_ID}. Export the ids again, as text or integers."
            ),
        )
    return id_column(draft.rows, role)


def numbers(draft: Draft, role: str, decimal: str | None) -> pl.Expr:
    cell, dtype = pl.col(role), draft.dtype(role)
    if dtype.is_integer() or dtype in (pl.Float32, pl.Float64):
        return cell
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return cell.cast(pl.Float64)
    if not isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        raise _wrong_type(draft, role, "numbers")
    text = cell.cast(pl.String)
    whole, fractional = text.cast(pl.Int64, strict=False), text.cast(pl.Float64, strict=False)
    cells, wholes, fractionals = draft.measure(text.count(), whole.count(), fractional.count())
    if cells == wholes:
        return whole
    return fractional if cells == fractionals and decimal != "," else _written_numbers(draft, role, decimal)


def attribute(draft: Draft, name: str, options: FileOptions) -> pl.Expr:
    """Return an item attribute. Text becomes numbers if it holds nothing else, and lists if it has separators."""
    if draft.dtype(name) != pl.String:
        return pl.col(name)
    text, separator = pl.col(name), options.list_separator or "|"
    has_lists, is_code = draft.measure(
        text.str.contains(separator, literal=True).any(), text.str.contains(r"^0\d").any()
    )
    if has_lists:
        return text.str.split(separator).list.eval(pl.element().str.strip_chars())
    if not is_code:
        with suppress(InputError):
            return numbers(draft, name, options.decimal).alias(name)
    return pl.col(name)


def with_times(draft: Draft, options: FileOptions, zone: str, scratch: Scratch) -> Draft:
    """Return the draft with its time in UTC. A time without a zone is in the input's own, or else in `zone`."""
    dtype, zone = draft.dtype("time"), options.timezone or zone
    if isinstance(dtype, pl.Datetime) and (dtype.time_zone or zone == "UTC"):
        time = pl.col("time").dt.convert_time_zone("UTC") if dtype.time_zone else pl.col("time")
        return draft.with_rows(
            draft.rows.with_columns(time.dt.replace_time_zone(None).dt.cast_time_unit("us"))
        )
    from eval_core.readers.tables.with_duckdb import utc_times

    cells = draft.rows.select(ORIGIN, pl.col("time").alias(draft.names["time"]))
    times = utc_times(draft.source, cells, options.time_format, zone, scratch)
    draft = draft.with_rows(pl.concat([draft.rows.rename({"time": _TIME_TEXT}), times], how="horizontal"))
    draft.refuse_any(
        pl.col("time").is_null() & pl.col(_TIME_TEXT).is_not_null(),
        _TIME_TEXT,
        lambda cell: f"'{cell}' is not a time like the others. Fix it, or set time_format.",
    )
    return draft


def _written_numbers(draft: Draft, role: str, decimal: str | None) -> pl.Expr:
    text = pl.col(role).cast(pl.String).str.strip_chars()
    text = text.str.to_lowercase().replace_strict(TRUTH_VALUES, default=text)
    text = pl.when(~text.is_in(["", *MISSING]) | (text.str.to_lowercase() == "nan")).then(text)
    with_commas = draft.first(pl.when(text.str.contains(",", literal=True)).then(text), 10_000)
    if notation := notations.notation_of(with_commas, decimal):
        plain = text.str.replace_all(notation.grouping, "").str.replace(",", ".", literal=True)
        text = pl.when(text.str.contains(notation.form)).then(plain).otherwise(text)
    number = text.cast(pl.Float64, strict=False)
    draft.refuse_any(
        number.is_null() & text.is_not_null(),
        role,
        lambda cell: f"the {role} '{cell[:80]}' is not a plain number. {notations.number_remedy(cell)}",
    )
    return number


def _wrong_type(draft: Draft, role: str, wanted: str) -> InputError:
    return InputError(
        f"{draft.source.name}: column '{draft.names[role]}' holds {draft.dtype(role)}, but the {role} must be "
        f"{wanted}. Convert it, or name another with `columns`."
    )
