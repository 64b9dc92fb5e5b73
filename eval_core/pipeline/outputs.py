"""Send published results on to other systems."""

from eval_core.common.machine import describe_machine_fault
from eval_core.configuration import Configuration
from eval_core.errors import InputError
from eval_core.pipeline.steps import Steps
from eval_core.warehouse.outputs import outputs_of


def send_outputs(configuration: Configuration, steps: Steps) -> list[str]:
    """Run each output as a step, and return the faults. One that fails does not stop the others."""
    faults = []
    for label, output in outputs_of(configuration).items():
        try:
            steps.run(label, output, configuration, retry=True)
        except Exception as error:
            cause = str(error) if isinstance(error, InputError) else describe_machine_fault(error)
            if not cause:
                raise
            faults.append(f"{label} failed, though the warehouse is up to date. {cause}")
    return faults
