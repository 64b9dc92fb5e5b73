"""The retraining check."""

import datetime as dt
from pathlib import Path

from prefect import get_run_logger

from eval_core.configuration import read_configuration
from eval_core.errors import InputError
from eval_core.flows.notifications import emit_verdict
from eval_core.flows.reporting import reporting_flow
from eval_core.flows.tasks import prefect_steps
from eval_core.pipeline.gating import Verdict, run_gate


class MayNotShip(InputError):
    """Raised by the check, so that it fails, and with it a training pipeline that does not catch this."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict


@reporting_flow("nightrank-retraining-check")
def retraining_check(
    candidate: str,
    baseline: str,
    *,
    config: Path | str = "nightrank.toml",
    date: dt.date | None = None,
    path: Path | str | None = None,
    trained_until: str | dt.date | dt.datetime | None = None,
    fresh: Path | str | None = None,
    write_fresh: Path | str | None = None,
    override: str | None = None,
    windows: int | None = None,
    margin: float | None = None,
    max_gain: float | None = None,
    mlflow_run: str | None = None,
) -> Verdict:
    """Judge a candidate against a baseline, as `nightrank gate` does. It fails unless the model may ship."""
    configuration = read_configuration(config)
    with prefect_steps(configuration, retries=True) as steps:
        verdict = run_gate(
            configuration,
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
            steps=steps,
        )
        steps.run("Sending the verdict", emit_verdict, configuration, verdict, retry=True)
    if not verdict.may_ship:
        raise MayNotShip(verdict)
    get_run_logger().info(str(verdict))
    if verdict.output_faults:
        raise InputError("\n".join(verdict.output_faults))
    return verdict
