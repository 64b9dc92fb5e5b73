"""The nightly flow."""

import datetime as dt
from functools import partial
from pathlib import Path

from prefect import get_run_logger
from prefect.runtime import flow_run

from eval_core.configuration import read_configuration
from eval_core.flows.notifications import attach_results, emit_alert
from eval_core.flows.reporting import reporting_flow
from eval_core.flows.tasks import with_tasks
from eval_core.pipeline.night.alerts import send_once
from eval_core.pipeline.night.nightly import FaultyNight, Night, dates_between, run_nightly


@reporting_flow("nightrank-nightly")
def nightly(
    config: Path | str = "nightrank.toml",
    date: dt.date | None = None,
    until: dt.date | None = None,
    scheduled: bool = False,
) -> Night:
    """Evaluate one date, or each from `date` to `until`, and publish the results.

    It fails if any model or date was refused, once the rest are published. A `scheduled` run takes its date
    from its scheduled time, catches up and restates earlier dates, and retries passing faults.
    """
    configuration, dates = read_configuration(config), dates_between(date, until)
    due = _scheduled_time() if scheduled else None
    night = with_tasks(
        configuration, partial(run_nightly, configuration, dates, scheduled_for=due), retry=scheduled
    )
    send_once(configuration.warehouse_folder, night.alerts, partial(emit_alert, configuration))
    for line in (*night.notes, *(alert.message for alert in night.alerts)):
        get_run_logger().warning(line)
    if night.runs:
        attach_results(night.runs[-1])
    if night.faults:
        raise FaultyNight(night)
    return night


def _scheduled_time() -> dt.datetime:
    """However late the run began. Prefect's own kind of datetime stays out of the pipeline."""
    return dt.datetime.fromtimestamp(flow_run.scheduled_start_time.timestamp(), dt.UTC).replace(tzinfo=None)
