"""Copies of the published results in other systems. Each output brings its copy up to date, whatever it missed."""

from collections.abc import Callable

from eval_core.configuration import Configuration
from eval_core.warehouse.outputs.mlflow import send_to_mlflow
from eval_core.warehouse.outputs.postgres import send_to_postgres

# By their keys under [publish]. An output raises `ConnectionError` where a retry can help, and else `InputError`.
_OUTPUTS = {
    "postgres": ("Sending to Postgres", send_to_postgres),
    "mlflow": ("Sending to MLflow", send_to_mlflow),
}


def outputs_of(configuration: Configuration) -> dict[str, Callable[[Configuration], None]]:
    """Return each output that the configuration asks for, by its step's label."""
    return dict(output for key, output in _OUTPUTS.items() if getattr(configuration.publish, key))
