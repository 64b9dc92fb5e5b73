"""Issue a verdict, record it, and publish it."""

import datetime as dt
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from eval_core.configuration import Configuration
from eval_core.errors import InputError
from eval_core.events.calendar import utc_now
from eval_core.gate.decision import Decision
from eval_core.pipeline.gating import shipment
from eval_core.pipeline.gating.judging import judge
from eval_core.pipeline.gating.request import Request
from eval_core.pipeline.gating.verdict import Judged, Verdict
from eval_core.pipeline.outputs import send_outputs
from eval_core.pipeline.publication import has_nightly_results, publish_report, publish_tables
from eval_core.pipeline.steps import Steps
from eval_core.warehouse.removal import NewWarehouse, has_warehouse
from eval_core.warehouse.runs import Runs
from eval_core.warehouse.verdicts import Verdicts


def run_gate(
    configuration: Configuration,
    candidate: str,
    baseline: str,
    *,
    date: dt.date | str | None = None,
    path: str | Path | None = None,
    trained_until: dt.date | str | None = None,
    fresh: str | Path | None = None,
    write_fresh: str | Path | None = None,
    override: str | None = None,
    windows: int | None = None,
    margin: float | None = None,
    max_gain: float | None = None,
    mlflow_run: str | None = None,
    steps: Steps | None = None,
) -> Verdict:
    """Judge a candidate as `nightrank gate` does. Bad input gives the verdict `invalid`, not an exception."""
    request = Request(
        candidate,
        baseline,
        date=date,
        path=path,
        trained_until=trained_until,
        fresh=fresh,
        write_fresh=write_fresh,
        override=override,
        windows=windows,
        margin=margin,
        max_gain=max_gain,
        mlflow_run=mlflow_run,
    )
    verdict = issue_verdict(configuration, request, steps)
    publish_verdict(configuration, verdict, steps)
    return verdict


def issue_verdict(configuration: Configuration, request: Request, steps: Steps | None = None) -> Verdict:
    """Decide, record, and write out any artifact that may ship. Analysts see it after `publish_verdict`."""
    with TemporaryDirectory(prefix="nightrank-") as folder:
        verdict = _recorded_verdict(configuration, request, steps or Steps(), Path(folder))
        if verdict.may_ship and request.write_fresh is not None:
            shipment.write_fresh(Path(folder), request.write_fresh)
            verdict.notes.append(f"The model that was trained on the whole log is in {request.write_fresh}.")
    return verdict


def _recorded_verdict(configuration: Configuration, request: Request, steps: Steps, folder: Path) -> Verdict:
    warehouse = configuration.warehouse_folder
    new = None if has_warehouse(warehouse) else NewWarehouse(warehouse)
    verdict = Verdict(Judged(request.candidate), Judged(request.baseline), rules=configuration.gate)
    verdict.mlflow_run = request.mlflow_run
    try:
        verdict.date = request.cutoff()
        verdict.decision = steps.run_group("Judging", judge, configuration, request, verdict, steps, folder)
    except InputError as error:
        verdict.decision = Decision("invalid", (str(error),))
    verdict.issued_at = utc_now()
    if verdict.verdict != "invalid":
        verdict.override = None if verdict.may_ship else request.override
        Verdicts(warehouse).add(verdict.row())
    elif new:
        new.discard()
    else:
        with suppress(InputError, OSError):  # the warehouse itself may be the fault that the verdict names
            Runs(warehouse)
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
