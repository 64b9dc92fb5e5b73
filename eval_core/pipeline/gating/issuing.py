"""Issue a verdict, record it, and publish it."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from eval_core.configuration import Configuration
from eval_core.errors import InputError
from eval_core.events.calendar import utc_now
from eval_core.gate.decision import Decision
from eval_core.pipeline.gating import shipment
from eval_core.pipeline.gating.gate_options import GateOptions
from eval_core.pipeline.gating.judging import Trial, judge
from eval_core.pipeline.gating.verdict import Judged, Verdict
from eval_core.pipeline.outputs import send_outputs
from eval_core.pipeline.publication import has_nightly_results, publish_report, publish_tables
from eval_core.pipeline.steps import Steps
from eval_core.warehouse.format_version import check_format
from eval_core.warehouse.presence import has_warehouse
from eval_core.warehouse.verdict_files import Verdicts


def run_gate(
    configuration: Configuration, candidate: str, baseline: str, *, steps: Steps | None = None, **options: Any
) -> Verdict:
    """Judge a candidate as `nightrank gate` does. Bad input gives the verdict `invalid`, not an exception.

    `options` are the command's: date, path, trained_until, fresh, write_fresh, override, windows, margin,
    max_gain and mlflow_run.
    """
    verdict = issue_verdict(configuration, GateOptions(candidate, baseline, **options), steps)
    publish_verdict(configuration, verdict, steps)
    return verdict


def issue_verdict(configuration: Configuration, options: GateOptions, steps: Steps | None = None) -> Verdict:
    """Decide, record, and write out any artifact that may ship. Analysts see it after `publish_verdict`."""
    with TemporaryDirectory(prefix="nightrank-") as folder, configuration.user_code.fresh_scorers():
        was_there = has_warehouse(configuration.warehouse_folder)
        verdict = _recorded_verdict(Trial(configuration, options, steps or Steps(), Path(folder), was_there))
        if verdict.may_ship and options.write_fresh is not None:
            shipment.write_fresh(Path(folder), options.write_fresh)
            verdict.notes.append(f"Wrote {options.write_fresh}: the candidate, trained on the whole log.")
    return verdict


def _recorded_verdict(trial: Trial) -> Verdict:
    options = trial.options
    verdict = Verdict(Judged(options.candidate), Judged(options.baseline), rules=trial.configuration.gate)
    verdict.mlflow_run = options.mlflow_run
    try:
        verdict.date = options.cutoff()
        verdict.decision = trial.steps.run_group("Judging", judge, trial, verdict)
    except InputError as error:
        verdict.decision = Decision("invalid", (str(error),))
    verdict.issued_at = utc_now()

    warehouse = trial.configuration.warehouse_folder
    if verdict.verdict != "invalid":
        verdict.override = None if verdict.may_ship else options.override
        Verdicts(warehouse).add(verdict.row())
    elif trial.has_warehouse:
        with suppress(InputError, OSError):  # The warehouse itself may be the fault that the verdict names.
            check_format(warehouse)
            Verdicts(warehouse).add(verdict.row())
    return verdict


def publish_verdict(configuration: Configuration, verdict: Verdict, steps: Steps | None = None) -> None:
    """Publish a recorded verdict, and note on it each output that failed."""
    if not Verdicts(configuration.warehouse_folder).holds(verdict.id):
        return
    steps = steps or Steps()
    verdict.notes += publish_tables(configuration, steps)
    if has_nightly_results(configuration):
        try:
            publish_report(configuration, steps)
        except InputError as error:  # The page has no bearing on whether the model may ship.
            verdict.notes.append(str(error))
    verdict.output_faults = send_outputs(configuration, steps)
