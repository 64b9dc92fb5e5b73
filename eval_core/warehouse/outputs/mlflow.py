"""Mirror the results in an MLflow experiment: a run for each date and model, and one for each verdict."""

import datetime as dt
import json
import os
import re
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from eval_core.common.files import replacing
from eval_core.common.sqlfiles import Connection, fetch
from eval_core.configuration import Configuration
from eval_core.errors import InputError
from eval_core.readers.sources.connections import expand, explaining_faults, needing
from eval_core.readers.sources.files import hash_of
from eval_core.readers.sources.remote import redact
from eval_core.warehouse.querying import published

_MOST_METRICS, _LONGEST_TAG = 900, 5000  # within MLflow's limits for a request and for a tag
_METRICS = """
    select date, model, run_id, definition, provisional,
        list({'candidates': candidates, 'metric': metric, 'value': value} order by candidates, metric) as values
    from metrics
    where segment = 'all' and isfinite(value)
    group by all
    order by date, model
"""


@dataclass(frozen=True)
class _Entry:
    """What one MLflow run should hold."""

    key: str
    name: str
    time: dt.datetime
    tags: dict[str, str]
    metrics: dict[str, float] = field(default_factory=dict)
    training_run: str | None = None  # gets the tags too

    @property
    def digest(self) -> str:
        return hash_of(self.tags, self.metrics)


def send_to_mlflow(configuration: Configuration) -> None:
    given, warehouse = configuration.publish.mlflow or "", configuration.warehouse_folder
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")  # the step has retries of its own
    with needing("mlflow", "`mlflow` under [publish]"):
        from mlflow import MlflowClient
        from mlflow.exceptions import MlflowException

    with (
        FileLock(warehouse / "mlflow.lock"),
        published(warehouse) as results,
        explaining_faults(redact(given), expand(given), "Check `mlflow` under [publish]."),
    ):
        try:
            mirror = _Mirror(MlflowClient(expand(given)), configuration.publish.mlflow_experiment, warehouse)
            mirror.update([*_metric_entries(results), *_verdict_entries(results)])
        except MlflowException as error:
            if error.get_http_status_code() >= 500:
                raise ConnectionError(str(error)) from None
            raise


def metric_name(candidates: str, metric: str) -> str:
    """Return a name that MLflow accepts.

    >>> metric_name("full", "ndcg@10"), metric_name("uniform:100", "rbp(p=0.8)@10")
    ('ndcg_at_10', 'uniform_100/rbp_p_0.8_at_10')
    """
    names = [metric] if candidates == "full" else [candidates, metric]
    return "/".join(re.sub(r"[^\w.-]+", "_", name.replace("@", " at ")).strip("_") for name in names)


def _metric_entries(results: Connection) -> Iterator[_Entry]:
    for row in fetch(results, _METRICS).iter_rows(named=True):
        metrics = {metric_name(own["candidates"], own["metric"]): own["value"] for own in row.pop("values")}
        name, time = f"{row['model']} {row['date']}", dt.datetime.combine(row["date"], dt.time())
        yield _Entry(f"metrics {name}", name, time, _tags(row), metrics)


def _verdict_entries(results: Connection) -> Iterator[_Entry]:
    rows = fetch(results, "from verdicts order by issued_at, verdict_id").to_dicts()
    newest = {row["mlflow_run"]: row["verdict_id"] for row in rows}
    for row in rows:
        names = ("verdict_id", "verdict", "may_ship", "date", "model", "baseline", "override")
        tags = _tags({name: row[name] for name in names} | {"reasons": "\n".join(row["reasons"])})
        training_run = row["mlflow_run"] if newest[row["mlflow_run"]] == row["verdict_id"] else None
        name = f"{row['verdict']}: {row['model']} against {row['baseline']}"
        yield _Entry(f"verdict {row['verdict_id']}", name, row["issued_at"], tags, training_run=training_run)


def _tags(facts: dict[str, Any]) -> dict[str, str]:
    texts = {
        name: json.dumps(own) if isinstance(own, bool) else str(own or "") for name, own in facts.items()
    }
    return {f"nightrank.{name}": text[:_LONGEST_TAG] for name, text in texts.items()}


class _Mirror:
    """This warehouse's runs in the experiment. Those of another warehouse, or of anyone else, are left alone."""

    def __init__(self, client: Any, experiment: str, warehouse: Path) -> None:
        self._client = client
        found = client.get_experiment_by_name(experiment)
        self._experiment = found.experiment_id if found else client.create_experiment(experiment)
        if not (file := warehouse / "mlflow.id").exists():
            with replacing(file) as draft:
                draft.write_text(uuid.uuid4().hex)
        self._owner = hash_of(file.read_text().strip())
        self._faults: list[str] = []

    def update(self, entries: list[_Entry]) -> None:
        present = {run.data.tags["nightrank.key"]: run for run in self._runs()}
        for entry in entries:
            run = present.pop(entry.key, None)
            if run and run.data.tags.get("nightrank.digest") == entry.digest:
                continue
            if run and entry.metrics:  # a logged value can only be added to
                self._client.delete_run(run.info.run_id)
                run = None
            self._write(entry, run.info.run_id if run else None)
        for run in present.values():
            self._client.delete_run(run.info.run_id)
        if self._faults:
            raise InputError(" ".join(self._faults))

    def _runs(self) -> Iterator[Any]:
        own, token = f"tags.`nightrank.warehouse` = '{self._owner}'", None
        while True:
            page = self._client.search_runs([self._experiment], own, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _write(self, entry: _Entry, run_id: str | None) -> None:
        """Write the digest last, so that a run which was cut short is written again."""
        from mlflow.entities import Metric, RunTag
        from mlflow.exceptions import MlflowException

        client, time = self._client, int(entry.time.replace(tzinfo=dt.UTC).timestamp() * 1000)
        keys = {"nightrank.warehouse": self._owner, "nightrank.key": entry.key}
        run_id = run_id or client.create_run(self._experiment, time, keys, entry.name).info.run_id
        tags = [RunTag(*tag) for tag in entry.tags.items()]
        metrics = [Metric(name, value, time, 0) for name, value in entry.metrics.items()]
        for start in range(0, len(metrics) or 1, _MOST_METRICS):
            client.log_batch(run_id, metrics[start : start + _MOST_METRICS], tags=tags)
        if entry.training_run:
            try:
                client.log_batch(entry.training_run, tags=tags)
            except MlflowException as error:
                if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                    raise
                # It is said once: no later night could do anything about it.
                self._faults.append(
                    f"MLflow has no active run '{entry.training_run}', so its verdict is only in nightrank's "
                    "experiment. Check --mlflow-run."
                )
        client.set_terminated(run_id, end_time=time)
        client.set_tag(run_id, "nightrank.digest", entry.digest)
