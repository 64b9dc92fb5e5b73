import datetime as dt
import json
import logging
import socket
from contextlib import contextmanager

import pytest
from prefect.client.schemas.filters import ArtifactFilter, FlowRunFilter
from prefect.flow_engine import run_flow
from prefect.settings import PREFECT_API_URL, temporary_settings
from prefect.states import Scheduled

from eval_core import InputError
from eval_core.configuration import read_configuration
from eval_core.flows import nightly
from eval_core.flows.notifications import project_name
from eval_core.pipeline.night.nightly import FaultyNight
from tests.support import nights
from tests.support.nights import day, run_ids
from tests.support.processes import eventually

AT_ONCE = "[schedule]\nretry_seconds = 0\n"
COUNTING = """
from pathlib import Path
import numpy as np

def score(users, items):
    with Path(__file__).with_name("calls").open("a") as calls:
        calls.write(".")
    return np.sin(np.outer(np.asarray(users, float), np.asarray(items, float)))
"""


def steps_of(client, state):
    """The tasks of a flow run that the server has heard of, by name."""
    this_run = FlowRunFilter(id={"any_": [state.state_details.flow_run_id]})
    return {run.name: run for run in client.read_task_runs(flow_run_filter=this_run)}


def test_from_python_with_text_dates_and_no_server_configured(folder):
    night = nightly(str(nights.write(folder).config), str(day(39)), str(day(40)))
    assert [run.id for run in night.runs] == run_ids(folder) == [f"{day(39)}.1", f"{day(40)}.1"]


def test_each_step_is_a_task_and_the_artifact_keeps_text_as_text(folder, client):
    nights.write(folder, nights.DATED.replace("mine", '"![a](b) <i>_x_y"'))
    state = nightly(folder.config, day(40), return_state=True)
    steps = {"Evaluating", "Loading the log", "Scoring", "Committing", "Publishing", "Writing the report"}
    eventually(lambda: steps <= steps_of(client, state).keys())
    this_run = ArtifactFilter(flow_run_id={"any_": [state.state_details.flow_run_id]})
    [artifact] = client.read_artifacts(artifact_filter=this_run)
    values = {row["model"]: row["value"] for row in json.loads(artifact.data) if row["metric"] == "ndcg@5"}
    assert artifact.type == "table"
    assert values[r"!\[a\](b) \<i\>\_x_y"] == pytest.approx(0.8)


def test_one_broken_model_exits_2_and_the_others_are_published(folder):
    nights.write(folder, nights.DATED + '[models.broken]\npath = "gone/{date}.csv"\n')
    result = folder.command("run", "--date", day(40))
    assert result.exit_code == 2
    assert "The model 'broken' is refused" in result.stderr
    assert "mine" in result.stdout
    assert set(folder.sql("from headline")["model"]) == {"mine", "popular", "repeat", "random"}


def test_a_late_run_evaluates_the_date_that_it_was_scheduled_for(folder, client):
    parameters = {"config": str(nights.write(folder).config), "scheduled": True}
    due = Scheduled(scheduled_time=dt.datetime.combine(day(41), dt.time(3), dt.UTC))
    run_flow(nightly, client.create_flow_run(nightly, parameters=parameters, state=due), parameters)
    assert run_ids(folder) == [f"{day(40)}.1"]


def test_a_stopped_log_is_printed_each_time_and_emitted_once(folder, client):
    nights.write(folder, nights.FIXED)
    for _ in range(2):
        result = folder.command("run", "--scheduled")
        assert f"Alert: The log's volume collapsed: it has no event after {day(49)}." in result.stderr
    resource = {"id": [f"nightrank.project.{project_name(read_configuration(folder.config))}"]}
    query = {"filter": {"resource": resource}}
    [event] = eventually(lambda: client.request("POST", "/events/filter", json=query).json()["events"])
    assert (event["event"], event["payload"]["day"]) == ("nightrank.log.collapsed", str(day(50)))


def test_a_passing_fault_is_retried(folder, client):
    nights.write(folder, nights.DATED + AT_ONCE).run(day(39))
    # A file where the work's folder belongs fails the first attempt, and goes once that is logged.
    (obstacle := folder.warehouse / "work").touch()
    with clearing_on_retry(obstacle) as retries:
        nightly(folder.config, day(40), scheduled=True)
    assert len(retries) == 1
    assert run_ids(folder) == [f"{day(39)}.1", f"{day(40)}.1"]


def test_a_passing_fault_in_publishing_does_not_score_the_night_again(folder, client):
    nights.write(folder, nights.FUNCTION.format(module="counting") + AT_ONCE).write("counting.py", [COUNTING])
    folder.run(day(39))
    calls_a_night = len((calls := folder.path / "calls").read_text())
    (obstacle := folder.warehouse / "publish.tmp").touch()
    with clearing_on_retry(obstacle) as retries:
        nightly(folder.config, day(40), scheduled=True)
    assert (len(retries), len(calls.read_text())) == (1, 2 * calls_a_night)


def test_an_alert_is_not_marked_sent_on_a_temporary_server(folder):
    with pytest.raises(FaultyNight) as faulty:
        nightly(nights.write(folder, nights.FIXED).config, scheduled=True)
    assert faulty.value.night.alerts
    assert not (folder.warehouse / "alerts").exists()


def test_bad_input_is_not_retried(folder, client):
    folder.configure(nights.SETTINGS + AT_ONCE)
    with clearing_on_retry(folder.config) as retries, pytest.raises(InputError, match="no such file"):
        nightly(folder.config, day(40), scheduled=True)
    assert not retries


def test_an_unreachable_server_is_named_without_its_password(folder):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{silent.getsockname()[1]}/api"
        with (
            temporary_settings({PREFECT_API_URL: f"http://me:secret@{place}"}),
            pytest.raises(ConnectionError, match=f"No Prefect API answers at http://{place}"),
        ):
            nightly(folder.config)


@contextmanager
def clearing_on_retry(obstacle):
    retries = []

    def notice(record):
        if "Retry 1/" in record.getMessage():
            retries.append(record)
            obstacle.unlink()
        return True

    logging.getLogger("prefect.task_runs").addFilter(notice)
    try:
        yield retries
    finally:
        logging.getLogger("prefect.task_runs").removeFilter(notice)
