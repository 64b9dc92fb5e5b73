import datetime as dt
import re
from pathlib import Path

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.filters import DeploymentFilter
from prefect.events import Event

from eval_core.flows.server import temporary_server
from tests.support import nights
from tests.support.processes import children, eventually, living

# A sixth field counts seconds.
SCHEDULE = '[schedule]\ncron = "* * * * * */2"\ntimezone = "Asia/Tokyo"\nname = "shop"\nport = 0\n'
EAGER = {
    "PREFECT_RUNNER_POLL_FREQUENCY": "1",
    "PREFECT_SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS": "1",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
}


def test_serve_publishes_on_schedule_checks_on_an_event_and_leaves_nothing(folder, start):
    today = dt.datetime.now(dt.UTC).date()
    nights.write(folder, nights.FIXED + SCHEDULE, first=today - dt.timedelta(days=45), users=300)
    serving = start(folder, "serve", **EAGER)
    url = re.search(r"http://\S+", serving.stdout.readline())[0]
    password = Path(serving.stdout.readline().split()[-1])
    assert password.stat().st_mode & 0o077 == 0

    with SyncPrefectClient(url, auth_string=password.read_text()) as client:

        def run_of(deployment, *states):
            this_one = DeploymentFilter(id={"any_": [deployment.id]})
            runs = client.read_flow_runs(deployment_filter=this_one)
            return next((run for run in runs if run.state.type.name in states), None)

        eventually(lambda: client.read_automations())  # The trigger is the last to be deployed.
        nightly = client.read_deployment_by_name("nightrank-nightly/shop")
        check = client.read_deployment_by_name("nightrank-retraining-check/shop")
        assert nightly.schedules[0].schedule.timezone == "Asia/Tokyo"
        eventually(lambda: run_of(nightly, "PENDING", "RUNNING"))
        client.pause_deployment(nightly.id)
        family = children(serving)

        night = eventually(lambda: run_of(nightly, "COMPLETED", "FAILED", "CRASHED"))
        assert night.auto_scheduled
        assert night.state.is_completed()
        date = night.expected_start_time.astimezone(dt.UTC).date() - dt.timedelta(days=1)
        assert folder.sql("select distinct date from headline")["date"].to_list() == [date]

        payload = {"candidate": "new", "baseline": "mine", "date": str(date), "trained_until": str(date)}
        payload["path"] = str(folder.path / "recs.parquet")
        resource = {"prefect.resource.id": "nightrank.project.shop"}
        event = Event(event="nightrank.model.trained", resource=resource, payload=payload)
        client.request("POST", "/events", json=[event.model_dump(mode="json")])
        assert eventually(lambda: run_of(check, "COMPLETED", "FAILED", "CRASHED")).state.is_completed()
        assert folder.sql("select verdict from verdicts").item() == "pass"

    family += children(serving)
    serving.terminate()
    assert "Traceback" not in serving.communicate(timeout=60)[1]
    assert serving.returncode == 0
    assert not living(family)


def test_stopping_serve_leaves_the_schedule_on_for_its_successor(folder, client, start):
    server = temporary_server()
    folder.configure(nights.SETTINGS + '[schedule]\nname = "replaced"\ncron = "0 3 29 2 *"\n')
    serving = start(folder, "serve", PREFECT_API_URL=server.url, PREFECT_API_AUTH_STRING=server.password)

    def served():
        named = client.read_deployments(deployment_filter=DeploymentFilter(name={"any_": ["replaced"]}))
        return [deployment for deployment in named if deployment.last_polled]

    eventually(lambda: len(served()) == 2)
    serving.terminate()
    serving.communicate(timeout=60)
    assert not any(deployment.paused for deployment in served())


def test_a_bad_cron_is_refused(folder):
    result = folder.configure(nights.SETTINGS + '[schedule]\ncron = "at three"\n').command("serve")
    assert result.exit_code == 2
    assert "'at three' is not a cron expression" in result.stderr


def test_the_work_pool_example_in_the_docs_deploys_both_flows(folder, client):
    page = (Path(__file__).parents[2] / "docs" / "operations.md").read_text(encoding="utf-8")
    [code] = re.findall(r"(?s)## Work pools.*?```python\n(.*?)```", page)
    folder.configure('[log]\npath = "log.csv"\n[schedule]\nname = "pooled"')
    client.create_work_pool(WorkPoolCreate(name="evaluation", type="process"))
    exec(code.replace("/srv/shop/nightrank.toml", str(folder.config)), {})
    for flow in ("nightrank-nightly", "nightrank-retraining-check"):
        assert client.read_deployment_by_name(f"{flow}/pooled").work_pool_name == "evaluation"
