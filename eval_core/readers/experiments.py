"""Check a table of A/B tests, and turn its lifts into shares."""

import polars as pl

from eval_core.common.categories import one_spelling
from eval_core.errors import InputError
from eval_core.readers.file_options import LiftUnit
from eval_core.readers.tables.checked import refuse_any, refuse_missing
from eval_core.readers.tables.columns import percent_sign
from eval_core.readers.tables.layouts import EXPERIMENT_NAMES, EXPERIMENT_ROLES, LIFTS
from eval_core.readers.tables.table import Table

MAX_ROWS = 10_000
_LARGEST_SURE_SHARE = 0.5  # A test that moves a KPI by half is rare, and one that moves it by 0.5% is not.
_UNITS = (
    'Under [experiments], say how a gain of 3% is written: unit = "percent" for 3, unit = "share" for 0.03, '
    'or unit = "ratio" for 1.03.'
)


def experiment_rows(table: Table, unit: LiftUnit | None) -> pl.DataFrame:
    """Return a row per experiment, treatment and KPI."""
    rows = table.rows.head(MAX_ROWS + 1).collect()
    if len(rows) > MAX_ROWS:
        raise InputError(
            f"{table.name} has over {MAX_ROWS:,} rows. Give one row for each experiment and KPI, with its final "
            "result."
        )
    rows = rows.with_columns(pl.col(EXPERIMENT_NAMES).replace("", None), pl.col(LIFTS).cast(pl.Float64))
    rows = rows.with_columns(one_spelling(rows["kpi"]), pl.col(LIFTS).fill_nan(None))
    refuse_missing(table, rows)
    is_infinite = rows.select(pl.any_horizontal(pl.col(LIFTS).is_infinite())).to_series()
    refuse_any(table, is_infinite, "a number is infinite. Give a two-sided interval.")
    if unit is None:
        _refuse_unsure_unit(table, rows)
    rows = rows.with_columns(_as_share(role, unit) for role in LIFTS).select(EXPERIMENT_ROLES)
    for is_bad, cause in _rules():
        refuse_any(table, rows.select(is_bad).to_series(), cause)
    return rows


def _refuse_unsure_unit(table: Table, rows: pl.DataFrame) -> None:
    has_percent_signs = rows.select(pl.any_horizontal(map(percent_sign, LIFTS)).any()).item()
    for role in LIFTS:
        size = rows[role].abs().set(rows[percent_sign(role)], 0)
        if has_percent_signs:
            refuse_any(table, size > 0, f"the {role} has no percent sign, but other numbers do. {_UNITS}")
        refuse_any(
            table, size >= _LARGEST_SURE_SHARE, f"the {role} could be a percentage or a share. {_UNITS}"
        )


def _as_share(role: str, unit: LiftUnit | None) -> pl.Expr:
    number = pl.col(role)
    number = pl.when(pl.col(percent_sign(role)) | (unit == "percent")).then(number / 100).otherwise(number)
    return (number - 1 if unit == "ratio" else number).alias(role)


def _rules() -> list[tuple[pl.Expr, str]]:
    """Return each fault as the rows that have it, and its message."""
    lift, low, high = map(pl.col, LIFTS)
    return [
        (
            ~lift.is_between(low, high),
            "the lift lies outside its interval. Give lift, ci_low and ci_high in one unit, each as the "
            "treatment's change over the control.",
        ),
        (lift < -1, f"the lift is a loss of over 100%. {_UNITS}"),
        (
            pl.col("control") == pl.col("treatment"),
            "the control and the treatment are the same model, so no offline metric can tell them apart. Name "
            'the model of each, or leave A/A tests out with where = "control != treatment".',
        ),
        (
            ~pl.struct(EXPERIMENT_NAMES).is_first_distinct(),
            "an earlier row has the same experiment, models and KPI. Keep only the final result, over all users.",
        ),
    ]
