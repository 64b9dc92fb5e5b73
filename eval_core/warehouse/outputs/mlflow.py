"""Mirror the results in an MLflow experiment: a run for each date and model, and one for each verdict."""

import datetime as dt
import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from eval_core.common.files import replacing
from eval_core.common.sqlfiles import Connection, fetch
from eval_core.configuration import Configuration
from eval_core.errors import InputError, library_message
from eval_core.hiding import redact
from eval_core.readers.sources.connections import explaining_faults, needing
from eval_core.readers.sources.database_files import seen_from
from eval_core.readers.sources.file import hash_of
from eval_core.readers.sources.remote import is_passing_status
from eval_core.readers.sources.variables import expand
from eval_core.warehouse.querying import published

# Within MLflow's limits for a request and for a tag.
_MOST_METRICS = 900
_LONGEST_TAG = 5000
_FREE_TEXT = ("nightrank.override", "nightrank.reasons")  # the tags that may name a user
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
    """Bring the experiment in line with the published results."""
    given = configuration.publish.mlflow or ""
    warehouse = configuration.warehouse_folder
    url = seen_from(configuration.folder, expand(given))
    os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"  # It would print the password too.
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")  # the step has retries of its own
    with needing("mlflow", "`mlflow` under [publish]"):
        from mlflow import MlflowClient
        from mlflow.exceptions import MlflowException

    with (
        FileLock(warehouse / "mlflow.lock"),
        published(warehouse) as connection,
        explaining_faults(redact(given), url, "Check `mlflow` under [publish]."),
    ):
        try:
            mirror = _Mirror(MlflowClient(url), configuration.publish.mlflow_experiment, warehouse)
            mirror.update([*_metric_entries(connection), *_verdict_entries(connection)])
        except MlflowException as error:
            if _is_temporary(error):
                raise ConnectionError(str(error)) from None
            raise
        _report_untagged(mirror.untagged, url)


def _is_temporary(error: Any) -> bool:
    return is_passing_status(error.get_http_status_code())


def _report_untagged(errors: dict[str, Any], url: str) -> None:
    """Raise for the training runs that did not take their tags, once all else is sent."""
    causes = " ".join(
        f"MLflow did not tag the run '{run_id}' ({library_message(error, url)}), so its verdict is only in "
        "nightrank's experiment."
        for run_id, error in errors.items()
    )
    if errors and all(map(_is_temporary, errors.values())):
        raise ConnectionError(causes)
    if errors:
        raise InputError(f"{causes} Check --mlflow-run, and that you may edit that run.")


def metric_name(candidates: str, metric: str) -> str:
    """Return a name that MLflow accepts.

    >>> metric_name("full", "ndcg@10"), metric_name("uniform:100", "rbp(p=0.8)@10")
    ('ndcg_at_10', 'uniform_100/rbp_p_0.8_at_10')
    """
    names = [metric] if candidates == "full" else [candidates, metric]
    return "/".join(re.sub(r"[^\w.-]+", "_", name.replace("@", " at ")).strip("_") for name in names)


def _metric_entries(connection: Connection) -> Iterator[_Entry]:
    for row in fetch(connection, _METRICS).iter_rows(named=True):
        metrics = {
            metric_name(cell["candidates"], cell["metric"]): cell["value"] for cell in row.pop("values")
        }
        name = f"{row['model']} {row['date']}"
        time = dt.datetime.combine(row["date"], dt.time())
        yield _Entry(f"metrics {name}", name, time, _tags(row), metrics)


def _verdict_entries(connection: Connection) -> Iterator[_Entry]:
    rows = fetch(connection, "from verdicts order by issued_at, verdict_id").to_dicts()
    newest = {row["mlflow_run"]: row["verdict_id"] for row in rows}
    for row in rows:
        names = ("verdict_id", "verdict", "may_ship", "date", "model", "baseline", "override")
        tags = _tags({name: row[name] for name in names} | {"reasons": "\n".join(row["reasons"])})
        training_run = row["mlflow_run"] if newest[row["mlflow_run"]] == row["verdict_id"] else None
        name = f"{row['verdict']}: {row['model']} against {row['baseline']}"
        yield _Entry(f"verdict {row['verdict_id']}", name, row["issued_at"], tags, training_run=training_run)


def _tags(facts: dict[str, Any]) -> dict[str, str]:
    texts = {
        name: json.dumps(fact) if isinstance(fact, bool) else str(fact or "") for name, fact in facts.items()
    }
    # MLflow may keep its tags in Postgres, whose text cannot hold NUL.
    return {f"nightrank.{name}": text[:_LONGEST_TAG].replace("\0", "\ufffd") for name, text in texts.items()}


class _Mirror:
    """This warehouse's runs in the experiment. Those of another warehouse, or of anyone else, are left alone."""

    def __init__(self, client: Any, experiment: str, warehouse: Path) -> None:
        self._client = client
        found = client.get_experiment_by_name(experiment)
        self._experiment = found.experiment_id if found else client.create_experiment(experiment)
        file = warehouse / "mlflow.id"
        if not file.exists():
            with replacing(file) as draft:
                draft.write_text(uuid.uuid4().hex)
        self._owner = hash_of(file.read_text().strip())
        self.untagged: dict[str, Any] = {}  # MLflow's error for each training run that did not take its tags

    def update(self, entries: list[_Entry]) -> None:
        """Write the entries that are new or have changed, and delete the runs that have no entry."""
        from mlflow.entities import ViewType

        unmatched = {run.info.run_id: run for run in self._runs(ViewType.ACTIVE_ONLY)}
        run_ids = {run.data.tags["nightrank.key"]: run_id for run_id, run in unmatched.items()}
        for entry in entries:
            run = unmatched.pop(run_ids.get(entry.key), None)
            if run and run.data.tags.get("nightrank.digest") == entry.digest:
                continue
            if run and entry.metrics:  # a logged value can only be added to
                self._client.delete_run(run.info.run_id)
                run = None
            self._write(entry, run.info.run_id if run else None)
        for run_id in unmatched:
            self._client.delete_run(run_id)
        for run in list(self._runs(ViewType.DELETED_ONLY, key="verdict %")):
            self._drop_free_text(run)

    def _runs(self, view: int, key: str = "%") -> Iterator[Any]:
        """Yield this warehouse's runs whose key is like this one."""
        ours = f"tags.`nightrank.warehouse` = '{self._owner}' and tags.`nightrank.key` like '{key}'"
        token = None
        while True:
            page = self._client.search_runs([self._experiment], ours, view, page_token=token)
            yield from page
            token = page.token
            if not token:
                return

    def _write(self, entry: _Entry, run_id: str | None) -> None:
        """Write the digest last, so that a run which was cut short is written again."""
        from mlflow.entities import Metric, RunTag
        from mlflow.exceptions import MlflowException

        client = self._client
        time = int(entry.time.replace(tzinfo=dt.UTC).timestamp() * 1000)
        keys = {"nightrank.warehouse": self._owner, "nightrank.key": entry.key}
        run_id = run_id or client.create_run(self._experiment, time, keys, entry.name).info.run_id
        tags = [RunTag(*tag) for tag in entry.tags.items()]
        metrics = [Metric(name, value, time, 0) for name, value in entry.metrics.items()]
        for start in range(0, len(metrics) or 1, _MOST_METRICS):
            client.log_batch(run_id, metrics[start : start + _MOST_METRICS], tags=tags)
        client.set_terminated(run_id, end_time=time)
        if entry.training_run:
            try:
                self._tag_training_run(entry.training_run, tags)
            except MlflowException as error:
                self.untagged[entry.training_run] = error
                # The next send tries again after a temporary fault. A refusal is said once.
                if _is_temporary(error):
                    return
        client.set_tag(run_id, "nightrank.digest", entry.digest)

    def _tag_training_run(self, run_id: str, tags: list[Any]) -> None:
        run = self._client.get_run(run_id)
        # A deleted run is touched only to overwrite our earlier tags, which may name a forgotten user.
        is_hidden = run.info.lifecycle_stage == "deleted" and "nightrank.verdict_id" in run.data.tags
        with self._restored(run_id) if is_hidden else nullcontext():
            self._client.log_batch(run_id, tags=tags)

    def _drop_free_text(self, deleted: Any) -> None:
        """Take the free text off a deleted run. MLflow only hides such a run, and `forget` would miss it."""
        if names := [name for name in _FREE_TEXT if name in deleted.data.tags]:
            with self._restored(deleted.info.run_id):
                for name in names:
                    self._client.delete_tag(deleted.info.run_id, name)

    @contextmanager
    def _restored(self, run_id: str) -> Iterator[None]:
        """Bring a deleted run back while the block lasts, since only an active one can be changed."""
        self._client.restore_run(run_id)
        try:
            yield
        finally:
            self._client.delete_run(run_id)
