import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from eval_core.simulation.demo import write_demo
from tests.support.project import Folder

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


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


@pytest.fixture
def folder(tmp_path):
    """An empty project folder."""
    return Folder(tmp_path)
