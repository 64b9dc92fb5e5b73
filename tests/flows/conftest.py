"""These tests share one real server: the temporary one of this process."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile

import pytest

from tests.support.processes import end_family

# Prefect reads its settings as it is imported, which is before any fixture runs.
for name in [name for name in os.environ if name.startswith("PREFECT_")]:
    del os.environ[name]
os.environ.update(PREFECT_HOME=tempfile.mkdtemp(prefix="prefect-"), DO_NOT_TRACK="1")
os.environ["PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL"] = "0.2"
atexit.register(shutil.rmtree, os.environ["PREFECT_HOME"], ignore_errors=True)


@pytest.fixture
def client():
    """A client of the shared server, which is the configured one while the test lasts."""
    from prefect import get_client

    from eval_core.flows.reporting import reporting
    from eval_core.flows.server import temporary_server

    with reporting(temporary_server), get_client(sync_client=True) as client:
        yield client


@pytest.fixture
def start():
    """Starts a command in a process of its own, with these variables."""
    started = []

    def start(folder, *arguments, **variables):
        command = [sys.executable, "-m", "eval_core", *map(str, arguments), "-c", folder.config]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, env=os.environ | variables, **pipes))
        return started[-1]

    yield start
    for process in started:
        end_family(process)
