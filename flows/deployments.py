"""Both flows as deployments, and a process that runs them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

from prefect import serve
from prefect.deployments.runner import RunnerDeployment
from prefect.events import DeploymentEventTrigger
from prefect.schedules import Cron, Schedule
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType

from eval_core.configuration import Configuration
from eval_core.errors import InputError
from eval_core.flows.nightly_flow import nightly
from eval_core.flows.notifications import project_name, resource
from eval_core.flows.reporting import reporting
from eval_core.flows.retraining_flow import retraining_check
from eval_core.flows.server import Server, new_password

MODEL_TRAINED = "nightrank.model.trained"
# An event may say what to judge. It cannot name another configuration, or override the verdict.
_FROM_PAYLOAD = ("candidate", "baseline", "date", "path", "trained_until", "fresh", "mlflow_run")


def deployments(configuration: Configuration, **options: Any) -> list[RunnerDeployment]:
    """Return the scheduled nightly flow and the triggered check. `options` go to `Flow.to_deployment`."""
    config = {"config": str(configuration.file)}
    shared: dict[str, Any] = {
        "name": project_name(configuration),
        "entrypoint_type": EntrypointType.MODULE_PATH,
        "paused": False,
        **options,
    }
    trigger = DeploymentEventTrigger(
        expect={MODEL_TRAINED},
        match={**resource(configuration)},
        parameters={name: _from_payload(name) for name in _FROM_PAYLOAD},
    )
    both = [
        nightly.to_deployment(
            schedule=_cron(configuration), parameters=config | {"scheduled": True}, **shared
        ),
        retraining_check.to_deployment(triggers=[trigger], parameters=config, **shared),
    ]
    return cast(list[RunnerDeployment], both)


def keep_deployed(configuration: Configuration, announce: Callable[[str, Path | None], None]) -> None:
    """Run the deployments until a signal comes.

    `announce` is given the server's address, and the file that holds its password if we chose that.
    """
    both = deployments(configuration)
    settings = get_current_settings()
    given = settings.server.api.auth_string
    file = None if settings.api.url or given else settings.home / "nightrank-password"

    def start_server() -> Server:
        if file:
            return Server(configuration.schedule.port, _stored_password(file))
        return Server(configuration.schedule.port, given.get_secret_value() if given else None)

    with reporting(start_server) as url:
        announce(url, file)
        # A second run would only wait for the warehouse's lock. Another `serve` may have taken over the
        # deployments by the time that this one stops, so it leaves their schedule on.
        serve(*both, limit=1, pause_on_shutdown=False, print_starting_message=False)


def _stored_password(file: Path) -> str:
    """Return the password in this file, which is created for its owner alone. Clients keep it over restarts."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch(mode=0o600)
    password = file.read_text().strip()
    if not password:
        password = new_password()
        file.write_text(password)
    return password


def _cron(configuration: Configuration) -> Schedule:
    schedule = configuration.schedule
    try:
        return Cron(schedule.cron, timezone=schedule.timezone or configuration.timezone)
    except ValueError:
        raise InputError(
            f"{configuration.file}: schedule.cron: '{schedule.cron}' is not a cron expression. Write minute, "
            'hour, day, month and weekday, such as "0 3 * * *".'
        ) from None


def _from_payload(name: str) -> dict[str, Any]:
    """Return a template for one key of the payload. JSON makes a missing key null, not the text "None"."""
    template = {"__prefect_kind": "jinja", "template": f"{{{{ event.payload.get('{name}') | tojson }}}}"}
    return {"__prefect_kind": "json", "value": template}
