"""The nightly flow."""

import datetime as dt
from pathlib import Path

from prefect import flow
from prefect.artifacts import create_table_artifact

from eval_core.configuration import read_configuration
from eval_core.flows.tasks import PrefectSteps
from eval_core.metrics.segments import ALL
from eval_core.pipeline.nightly import FaultyNight, Night, dates_between, run_nightly
from eval_core.warehouse.runs import Run


@flow(name="nightrank-nightly", persist_result=False)
def nightly(
    config: Path | str = "nightrank.toml", date: dt.date | None = None, until: dt.date | None = None
) -> Night:
    """Evaluate one date, or each from `date` to `until`, and publish the results.

    It fails if any model or date was refused, once the rest are published.
    """
    night = run_nightly(read_configuration(config), dates_between(date, until), PrefectSteps())
    if night.runs:
        _attach_results(night.runs[-1])
    if night.faults:
        raise FaultyNight(night)
    return night


def _attach_results(run: Run) -> None:
    rows = run.table("metrics").filter(segment=ALL).drop("segment", "date", "run_id")
    create_table_artifact(rows.to_dicts(), key="nightrank-metrics", description=f"Run {run.id}")
