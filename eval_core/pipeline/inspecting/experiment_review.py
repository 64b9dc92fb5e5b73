"""Set `[experiments]` against the stored runs, without evaluating anything."""

from dataclasses import dataclass, field

from eval_core.configuration import Configuration
from eval_core.errors import InputError
from eval_core.pipeline.experiment_input import read_experiments
from eval_core.pipeline.outputs import send_outputs
from eval_core.pipeline.publication import has_nightly_results, publish_report, publish_tables
from eval_core.pipeline.steps import Steps
from eval_core.results.experiments import Experiments
from eval_core.warehouse.publishing import store_experiments
from eval_core.warehouse.querying import published


@dataclass(frozen=True)
class Review:
    experiments: Experiments
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # of the outputs


def review_experiments(configuration: Configuration) -> Review:
    """Read the experiments anew and publish them. Without any run, no warehouse is made."""
    rows = read_experiments(configuration)
    if rows is None:
        raise InputError(
            f"{configuration.file.name} names no A/B tests. Add [experiments] with the `path` of a table of them: "
            "experiment, control, treatment, start, kpi, lift, ci_low, ci_high."
        )
    if not has_nightly_results(configuration):
        return Review(Experiments.without_runs(rows))
    store_experiments(configuration.warehouse_folder, rows)
    steps = Steps()
    notes = publish_tables(configuration, steps)
    publish_report(configuration, steps)
    faults = send_outputs(configuration, steps)
    with published(configuration.warehouse_folder) as connection:
        return Review(Experiments.read(connection), notes, faults)
