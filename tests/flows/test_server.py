import re
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
import pytest

from eval_core.flows.server import Server, temporary_server
from tests.support import nights
from tests.support.nights import day, run_ids
from tests.support.processes import children, end_family, eventually, living

STUCK_IN_DUCKDB = """
from pathlib import Path
import duckdb

def score(users, items):
    Path(__file__).with_name("scoring").touch()
    duckdb.connect(config={"threads": 1}).execute("select sum(hash(range)) from range(1000000000000)")
"""


def test_two_runs_on_a_new_home_both_finish_quietly_despite_a_proxy(folder, start):
    nights.write(folder)
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        variables = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), address)
        variables |= {"no_proxy": "", "NO_PROXY": "", "PREFECT_HOME": str(folder.path / "home")}
        runs = [start(folder, "run", "--date", day(number), **variables) for number in (39, 40)]
        logs = [run.communicate()[1] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], logs
    expected = "done in|after|^$|^--verbose adds|^The report"
    assert all(re.search(expected, line) for log in logs for line in log.splitlines()), logs
    assert run_ids(folder) == [f"{day(39)}.1", f"{day(40)}.1"]
    with closing(sqlite3.connect(folder.path / "home" / "prefect.db")) as history:
        states = history.execute("select state_name from task_run where name = 'Publishing'").fetchall()
    assert states == [("Completed",)] * 2


def test_sigterm_ends_a_run_that_is_stuck_and_leaves_no_server(folder, start):
    nights.write(folder, nights.FUNCTION.format(module="stuck")).write("stuck.py", [STUCK_IN_DUCKDB])
    run = start(folder, "run", "--date", day(40))
    eventually((folder.path / "scoring").exists)
    [server] = children(run)
    run.terminate()
    log = run.communicate(timeout=60)[1]
    assert run.returncode == 128 + signal.SIGTERM
    assert "Traceback" not in log
    eventually(lambda: not living([server]))
    assert not (folder.warehouse / "runs").exists()


def test_the_server_ends_when_its_parent_is_killed():
    code = "from eval_core.flows.server import Server; server = Server(); print(flush=True); input()"
    parent = subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    try:
        parent.stdout.readline()
        [server] = children(parent)
        parent.kill()
        parent.communicate()
        assert eventually(lambda: not living([server]))
    finally:
        end_family(parent)


def test_a_port_that_is_taken_is_named_as_the_cause():
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(ConnectionError, match="already in use"),
    ):
        Server(taken.getsockname()[1]).url  # noqa: B018


def test_our_server_needs_its_password():
    server = temporary_server()
    with httpx.Client(base_url=server.url, trust_env=False) as client:
        assert client.post("/flows/count").status_code == 401
        assert client.post("/flows/count", auth=tuple(server.password.split(":"))).status_code == 200
