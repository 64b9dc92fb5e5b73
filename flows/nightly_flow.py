"""The nightly flow."""

import datetime as dt
from functools import partial
from pathlib import Path

from prefect import get_run_logger
from prefect.runtime import flow_run

from eval_core.configuration import read_configuration
from eval_core.flows.notifications import attach_results, emit_alert
from eval_core.flows.reporting import has_standing_server, reporting_flow
from eval_core.flows.tasks import prefect_steps
from eval_core.hiding import hide_secrets
from eval_core.pipeline.night.alerts import send_alerts
from eval_core.pipeline.night.nightly import FaultyNight, Night, dates_between, run_nightly


@reporting_flow("nightrank-nightly")
def nightly(
    config: Path | str = "nightrank.toml",
    date: dt.date | None = None,
    until: dt.date | None = None,
    scheduled: bool = False,
    every: str = "1d",
) -> Night:
    """Evaluate one date, or each from `date` to `until` in steps of `every`, and publish the results.

    It fails if any model or date was refused, once the rest are published. A `scheduled` run takes its date
    from its scheduled time, catches up and restates earlier dates, and retries passing faults.
    """
    configuration = read_configuration(config)
    dates = dates_between(date, until, every)
    due = _scheduled_time() if scheduled else None
    with prefect_steps(configuration, retries=scheduled) as steps:
        night = run_nightly(configuration, dates, steps, scheduled_for=due)
        if has_standing_server():  # No automation would see an alert on a temporary one.
            warehouse = configuration.warehouse_folder
            send = partial(emit_alert, configuration)
            try:
                steps.run("Sending alerts", send_alerts, warehouse, night.alerts, send, retry=True)
            except ConnectionError as error:
                night.faults.append(f"{error}. The next run sends it again.")
    for line in (*night.notes, *(alert.message for alert in night.alerts)):
        get_run_logger().warning(hide_secrets(line))
    if night.runs:
        attach_results(night.runs[-1])
    if night.faults:
        raise FaultyNight(night)
    return night


def _scheduled_time() -> dt.datetime:
    """Return when the run was due, as a plain datetime in UTC."""
    return dt.datetime.fromtimestamp(flow_run.scheduled_start_time.timestamp(), dt.UTC).replace(tzinfo=None)
