"""Send published results on to other systems."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from eval_core.common.machine import describe_machine_fault
from eval_core.configuration import Configuration
from eval_core.errors import InputError
from eval_core.pipeline.steps import Steps
from eval_core.warehouse.runs import Run


@dataclass(frozen=True)
class Published:
    """What a night or a gate has just put in the warehouse."""

    configuration: Configuration
    runs: Sequence[Run] = ()  # a night's, changed or not
    verdict: dict[str, Any] | None = None  # a gate's row of `verdicts`
    mlflow_run: str | None = None  # the training run that the verdict is about


Output = Callable[[Published], None]


def configured_outputs(published: Published) -> dict[str, Output]:
    """Return each output that the configuration asks for, by its step's label.

    An output must be safe to repeat. It raises `ConnectionError` where a retry can help, and else `InputError`.
    """
    return {}


def send_outputs(published: Published, steps: Steps) -> list[str]:
    """Run each output as a step, and return the faults. One that fails does not stop the others."""
    faults = []
    for label, output in configured_outputs(published).items():
        try:
            steps.run(label, output, published, retry=True)
        except Exception as error:
            if not (cause := str(error) if isinstance(error, InputError) else describe_machine_fault(error)):
                raise
            faults.append(f"{label} failed, though the warehouse is up to date. {cause}")
    return faults
