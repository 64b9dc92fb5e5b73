"""Read the A/B tests that `[experiments]` names."""

import polars as pl

from eval_core.configuration import Configuration
from eval_core.events.calendar import Calendar
from eval_core.readers.experiments import experiment_rows
from eval_core.readers.tables.layouts import EXPERIMENT_ROLES
from eval_core.readers.tables.table import open_table


def read_experiments(configuration: Configuration) -> pl.DataFrame | None:
    """Return the checked experiments, if any are configured."""
    settings = configuration.experiments
    if not settings:
        return None
    columns = {role: role for role in EXPERIMENT_ROLES} | settings.columns
    options = settings.model_copy(update={"columns": columns})
    source = configuration.locate(settings.path)
    with open_table(source, "experiments", options, timezone=configuration.timezone) as table:
        rows = experiment_rows(table, settings.unit)
    wanted_dates = map(Calendar.of(configuration).newest_closed, rows["start"])
    return rows.with_columns(pl.Series("wanted_date", list(wanted_dates), pl.Date))
