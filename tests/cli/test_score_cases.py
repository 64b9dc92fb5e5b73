"""Collections of awkward inputs that are kept beside the public data."""

import json
import os
from pathlib import Path

import pytest

from tests.support.project import nightrank


def cases():
    folder = os.environ.get("NIGHTRANK_TEST_DATA")
    files = sorted(Path(folder).parent.glob("*cases.json")) if folder else []
    found = [pytest.param(case, id=case["name"]) for file in files for case in json.loads(file.read_text())]
    absent = pytest.mark.skip(reason="no *cases.json is beside the folder that NIGHTRANK_TEST_DATA names")
    return found or [pytest.param(None, marks=absent)]


@pytest.mark.parametrize("case", cases())
def test_a_case_gives_its_values_or_is_refused(folder, case):
    files = folder.write("truth.csv", case["truth"]), folder.write("recs.csv", case["recs"])
    metrics = [f"--metric={name}" for name in case.get("expect") or case.get("metrics", ["ndcg@10"])]
    result = nightrank("score", *files, "--json", *metrics, *case.get("options", []))
    if "expect" in case and not ("refuse" in case and result.exit_code):
        assert result.exit_code == 0, result.stderr
        values = [row["value"] for row in json.loads(result.stdout)]
        assert values == pytest.approx(list(case["expect"].values()), abs=1e-6)
    else:
        assert (result.exit_code, result.stdout) == (2, "")
