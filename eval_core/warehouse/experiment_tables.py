"""The A/B tests as they were last read, and the tables that set them against the runs."""

from pathlib import Path

import polars as pl

from eval_core.common.sqlfiles import Connection, fetch, statement
from eval_core.stats.agreement import agreement
from eval_core.stats.exposure import REWARD
from eval_core.warehouse.runs import is_readable, read_parquet, replace_parquet

TABLES = ("experiments", "experiment_differences", "experiment_agreement")


def stored_file(warehouse: Path) -> Path | None:
    """Return the file of the experiments, if it is there. A damaged one is written anew by the next run."""
    file = _file(warehouse)
    return file if file.exists() and is_readable(file) else None


def store(warehouse: Path, rows: pl.DataFrame | None) -> None:
    """Replace the stored experiments, or with None drop them."""
    stored = stored_file(warehouse)
    if rows is None:
        _file(warehouse).unlink(missing_ok=True)
    elif not stored or not read_parquet(stored).equals(rows):
        replace_parquet(_file(warehouse), rows)


def compare_with_runs(connection: Connection) -> pl.DataFrame:
    """Give each row of `experiments` its run, fill `experiment_differences`, and return `experiment_agreement`."""
    connection.execute(statement("publish/experiment_runs"))
    connection.execute(statement("publish/experiment_differences"), {"reward": REWARD})
    return agreement(fetch(connection, statement("publish/experiment_results")))


def _file(warehouse: Path) -> Path:
    return warehouse / "experiments.parquet"
