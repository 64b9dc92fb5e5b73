import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.project import Folder

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which are not part of the repository."""
    beside_checkout = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("NIGHTRANK_TEST_DATA", beside_checkout))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; NIGHTRANK_TEST_DATA can name their folder")
    return folder


@pytest.fixture
def folder(tmp_path):
    """An empty project folder."""
    return Folder(tmp_path)
