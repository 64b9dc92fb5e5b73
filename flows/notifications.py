"""What the flows tell Prefect, beside their states: artifacts and events."""

import re
from typing import Any

import httpx
from prefect import get_client
from prefect.artifacts import create_table_artifact
from prefect.events import Event
from prefect.runtime import flow_run

from eval_core.common.markdown import inert
from eval_core.configuration import Configuration
from eval_core.flows.reporting import describe_http_error
from eval_core.pipeline.gating import Verdict
from eval_core.pipeline.night.alerts import Alert
from eval_core.results.view import Results
from eval_core.warehouse.runs import Run


def project_name(configuration: Configuration) -> str:
    """Return the name that sets this project's deployments and events apart on a shared server."""
    return configuration.schedule.name or re.sub(r"\W+", "-", configuration.folder.resolve().name) or "root"


def resource(configuration: Configuration) -> dict[str, str]:
    """Return the resource of this project's events, by which an automation can match them."""
    return {"prefect.resource.id": f"nightrank.project.{project_name(configuration)}"}


def emit_alert(configuration: Configuration, alert: Alert) -> None:
    _send_event(configuration, alert.event, {"message": alert.message, **alert.facts})


def emit_verdict(configuration: Configuration, verdict: Verdict) -> None:
    event = "nightrank.model.approved" if verdict.may_ship else "nightrank.model.rejected"
    _send_event(configuration, event, {"message": verdict.headline, **verdict.as_dict()})


def _send_event(configuration: Configuration, name: str, payload: dict[str, Any]) -> None:
    """Return once the server has taken the event, or raise. Prefect's `emit_event` only queues it."""
    run = {"prefect.resource.id": f"prefect.flow-run.{flow_run.id}", "prefect.resource.role": "flow-run"}
    event = Event.model_validate(
        {"event": name, "resource": resource(configuration), "related": [run], "payload": payload}
    )
    try:
        with get_client(sync_client=True) as client:
            client.request("POST", "/events", json=[event.model_dump(mode="json")])
    except httpx.HTTPError as error:
        raise ConnectionError(
            f"Prefect did not accept the event {name} ({describe_http_error(error)})"
        ) from None


def attach_results(run: Run) -> None:
    """Attach the run's overall values to the flow run, as a table."""
    rows = Results.of_run(run.facts, run).overall.drop("segment", "date", "run_id")
    table = [{column: _without_markup(cell) for column, cell in row.items()} for row in rows.rows(named=True)]
    create_table_artifact(table, key="nightrank-metrics", description=f"Run {run.id}")


def _without_markup(cell: Any) -> Any:
    return inert(cell) if isinstance(cell, str) else cell
