"""What the flows tell Prefect, beside their states: artifacts and events."""

import re
from typing import Any

from prefect.artifacts import create_table_artifact
from prefect.events import emit_event

from eval_core.configuration import Configuration
from eval_core.metrics.segments import ALL
from eval_core.pipeline.gating import Verdict
from eval_core.pipeline.night.alerts import Alert
from eval_core.warehouse.runs import Run

# Markup, and the starts of bare links. An underscore inside a word is none.
_MARKDOWN = re.compile(r"[\\`*\[\]<>&~|#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def project_name(configuration: Configuration) -> str:
    """Tells this project's deployments and events from those of others on the same server."""
    return configuration.schedule.name or re.sub(r"\W+", "-", configuration.folder.resolve().name) or "root"


def resource(configuration: Configuration) -> dict[str, str]:
    return {"prefect.resource.id": f"nightrank.project.{project_name(configuration)}"}


def emit_alert(configuration: Configuration, alert: Alert) -> None:
    emit_event(alert.event, resource(configuration), payload={"message": alert.message, **alert.facts})


def emit_verdict(configuration: Configuration, verdict: Verdict) -> None:
    event = "nightrank.model.approved" if verdict.may_ship else "nightrank.model.rejected"
    emit_event(event, resource(configuration), payload={"message": verdict.headline, **verdict.as_dict()})


def attach_results(run: Run) -> None:
    rows = run.table("metrics").filter(segment=ALL).drop("segment", "date", "run_id")
    table = [{column: _as_text(cell) for column, cell in row.items()} for row in rows.rows(named=True)]
    create_table_artifact(table, key="nightrank-metrics", description=f"Run {run.id}")


def _as_text(cell: Any) -> Any:
    return _MARKDOWN.sub(r"\\\g<0>", cell) if isinstance(cell, str) else cell
