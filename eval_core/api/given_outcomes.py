"""The `outcomes` and `harms` of a split that the user made."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import polars as pl

from eval_core.engine.truth import Named
from eval_core.errors import InputError
from eval_core.metrics.names import outcome_names
from eval_core.readers.inputs import Inputs
from eval_core.readers.possible_grades import refuse_possible_grades
from eval_core.readers.tables import checked
from eval_core.readers.tables.table import Table


def given_outcomes(inputs: Inputs, outcomes: Mapping[str, Any]) -> dict[str, Named]:
    """Return each outcome's rows that have a grade above 0."""
    if not isinstance(outcomes, Mapping):
        raise InputError('Outcomes need names. Give a dictionary, such as {"orders": orders}.')
    by_name = {}
    for name, source in zip(outcome_names(outcomes), outcomes.values(), strict=True):
        with inputs.with_usual_grade(name).open(source, "relevance", name) as table:
            by_name[name] = Named(table.name, _positive_rows(table), table.counts)
    return by_name


def known_harms(harms: Iterable[str], outcomes: Collection[str]) -> tuple[str, ...]:
    names = outcome_names([harms] if isinstance(harms, str) else harms)
    for name in names:
        if name not in outcomes:
            raise InputError(
                f"The harm '{name}' is not among the outcomes. Give its rows in `outcomes`, under that name."
            )
    return tuple(names)


def _positive_rows(table: Table) -> pl.DataFrame:
    """Return the rows with a grade above 0. A grade may be money, so unused amounts and repeated pairs are refused."""
    if "grade" not in (*table.roles, *table.declared):
        refuse_possible_grades(table.name, "grade", dict.fromkeys(table.amounts(), "numbers"))
    rows = checked.relevance(table, if_negative="Add up each pair's rows, and replace a negative sum by 0.")
    is_positive = pl.col("grade") > 0
    if not rows["grade"].is_in([0.0, 1.0]).all():  # Flags only say that it happened.
        is_repeat = is_positive & ~pl.struct(pl.exclude("grade"), is_positive).is_first_distinct()
        checked.refuse_any(
            table,
            rows.select(is_repeat).to_series(),
            "an earlier row has the same pair, and it is unclear whether to add up their grades. "
            "Give each pair one row.",
        )
    return rows.filter(is_positive)
