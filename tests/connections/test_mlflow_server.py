"""The output to MLflow's own server, behind a proxy that can refuse to change some runs."""

import io
import json
from types import SimpleNamespace

import pytest

from tests.support import tastes, web
from tests.support.tastes import CONFIG, DATE, gate

project = tastes.evaluated
PASSWORD = "s3cret-of-mlflow"
pytestmark = pytest.mark.xdist_group("mlflow_server")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Has `url`, `client`, and `refusals`: the HTTP status for each run that may not be changed."""
    folder, refusals = tmp_path_factory.mktemp("mlflow"), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        patch.setenv("_MLFLOW_SERVER_FILE_STORE", f"sqlite:///{folder}/mlflow.db")
        patch.setenv("_MLFLOW_SERVER_ARTIFACT_ROOT", str(folder))
        from mlflow import MlflowClient
        from mlflow.server import app

        def proxy(request, respond):
            body = request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
            if status := refusals.get(json.loads(body or "{}").get("run_id")):
                return web.refusing(status)(request, respond)
            return app(request | {"wsgi.input": io.BytesIO(body)}, respond)

        with web.serving(proxy) as host:
            url = f"http://ann:{PASSWORD}@{host}"
            yield SimpleNamespace(url=url, client=MlflowClient(url), refusals=refusals)


@pytest.fixture
def training(server, project, monkeypatch):
    """A run of someone else's, in the experiment to which the project sends."""
    monkeypatch.setenv("TRACKING", server.url)
    project.command("forget", "--date", tastes.EARLIER)  # which halves what is sent
    project.configure(
        f'{CONFIG}[publish]\nmlflow = "${{TRACKING}}"\nmlflow_experiment = "{project.path.name}"'
    )
    return server.client.create_run(server.client.create_experiment(project.path.name)).info


def test_nothing_but_the_verdict_is_printed(project, training, monkeypatch):
    monkeypatch.delenv("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", raising=False)
    result = project.command("gate", "new", "--baseline", "old", "--date", DATE, "--json")
    assert PASSWORD not in result.output
    assert json.loads(result.stdout)["verdict"] == "pass"


def test_a_training_run_that_refuses_its_tags_holds_nothing_else_up(server, project, training):
    def judge(model):
        return project.command("gate", model, "--baseline", "old", "--mlflow-run", training.run_id)

    server.refusals[training.run_id] = "403 Forbidden"
    refused = judge("absent")
    assert not project.run(DATE).faults
    assert f"did not tag the run '{training.run_id}'" in refused.output
    assert "403" in refused.output

    server.refusals[training.run_id] = "429 Too Many Requests"
    assert "did not tag the run" in judge("missing").output
    server.refusals.clear()
    assert not project.run(DATE).faults
    assert server.client.get_run(training.run_id).data.tags["nightrank.model"] == "missing"


def test_forget_reaches_deleted_runs(server, project, training):
    from mlflow.entities import ViewType

    def runs(view):
        return server.client.search_runs([training.experiment_id], run_view_type=view)

    user = tastes.relevant()["user_id"][0]
    gate(project, "--override", f"{user} asked", "--mlflow-run", training.run_id, model="old", baseline="new")
    naming = {run.info.run_id for run in runs(ViewType.ALL) if user in str(run.data.tags)}
    assert len(naming) == 2
    for run_id in naming:
        server.client.delete_run(run_id)
    assert project.command("forget", "--user", user).exit_code == 0
    assert user not in str([run.data.tags for run in runs(ViewType.ALL)])
    assert naming <= {run.info.run_id for run in runs(ViewType.DELETED_ONLY)}
