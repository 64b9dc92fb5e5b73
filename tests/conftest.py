import gc
import math
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from eval_core.common.garbage import collect_rarely
from eval_core.common.loops import Allowance
from eval_core.simulation.demo_shop import write_demo
from tests.support import postgres
from tests.support.project import Folder

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
collect_rarely()


def pytest_collection_finish():
    gc.freeze()  # No later search need look at the libraries' objects.


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which are not part of the repository."""
    if not (folder := os.environ.get("NIGHTRANK_TEST_DATA")):
        pytest.skip("NIGHTRANK_TEST_DATA does not name a folder of the public data sets")
    return Path(folder).absolute()


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's inputs. Tests that use them share one worker, by the group "demo"."""
    return write_demo(tmp_path_factory.mktemp("demo"))


@pytest.fixture(scope="module", params=["as Python", "compiled"])
def both_ways(request):
    """Runs a module's tests with all loops as Python, which checks every index, and then with all compiled."""
    before = Allowance.seconds
    Allowance.seconds = math.inf if request.param == "as Python" else 0
    yield
    Allowance.seconds = before


@pytest.fixture
def folder(tmp_path):
    """An empty project folder."""
    return Folder(tmp_path)


@pytest.fixture(scope="session")
def postgres_server():
    if not postgres.programs() and not os.environ.get("NIGHTRANK_REQUIRE_POSTGRES"):
        pytest.skip("Postgres is not installed")
    with postgres.cluster() as url:
        yield url


@pytest.fixture
def database(postgres_server, monkeypatch):
    """An empty Postgres database, which ${SHOP} names."""
    name = f"shop_{os.urandom(4).hex()}"
    postgres.Database(f"{postgres_server}/postgres").run(f"create database {name}")
    monkeypatch.setenv("SHOP", f"{postgres_server}/{name}")
    return postgres.Database(f"{postgres_server}/{name}")
