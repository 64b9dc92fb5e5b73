"""Both flows as deployments, and a process that runs them."""

from collections.abc import Callable
from typing import Any, cast

from prefect import serve
from prefect.deployments.runner import RunnerDeployment
from prefect.events import DeploymentEventTrigger
from prefect.schedules import Cron, Schedule
from prefect.types.entrypoint import EntrypointType

from eval_core.configuration import Configuration
from eval_core.errors import InputError
from eval_core.flows.nightly_flow import nightly
from eval_core.flows.notifications import project_name, resource
from eval_core.flows.reporting import reporting
from eval_core.flows.retraining_flow import retraining_check
from eval_core.flows.server import Server

MODEL_TRAINED = "nightrank.model.trained"
# An event may say what to judge. It cannot name another configuration, or override the verdict.
_FROM_PAYLOAD = ("candidate", "baseline", "date", "path", "trained_until", "fresh")


def deployments(configuration: Configuration, **options: Any) -> list[RunnerDeployment]:
    """The nightly flow on its schedule, and the check on its trigger. `options` go to `Flow.to_deployment`."""
    config = {"config": str(configuration.file)}
    shared: dict[str, Any] = {
        "name": project_name(configuration),
        "entrypoint_type": EntrypointType.MODULE_PATH,
    }
    shared |= {"paused": False, **options}  # `serve` pauses them as it stops.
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


def keep_deployed(configuration: Configuration, announce: Callable[[str], None]) -> None:
    """Run the deployments until a signal comes. `announce` is given the server's address."""
    both = deployments(configuration)
    with reporting(lambda: Server(configuration.schedule.port)) as url:
        announce(url)
        # A second run would only wait for the warehouse's lock.
        serve(*both, limit=1, print_starting_message=False)


def _cron(configuration: Configuration) -> Schedule:
    schedule = configuration.schedule
    try:
        return Cron(schedule.cron, timezone=schedule.timezone or configuration.timezone)
    except ValueError:
        raise InputError(
            f"{configuration.file}: schedule.cron: '{schedule.cron}' is no cron expression. "
            'Write minute, hour, day, month and weekday, such as "0 3 * * *".'
        ) from None


def _from_payload(name: str) -> dict[str, Any]:
    """By way of JSON, so that a key which the payload lacks is null, and not the text "None"."""
    template = {"__prefect_kind": "jinja", "template": f"{{{{ event.payload.get('{name}') | tojson }}}}"}
    return {"__prefect_kind": "json", "value": template}
