"""When loops are compiled, and what a user is told of it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numba
import polars as pl
import pytest

from eval_core import evaluate
from eval_core.common.loops import Allowance
from eval_core.ranking import matching

README = Path(__file__).parents[2] / "README.md"
LARGE_CALL = """
import numpy as np
from eval_core.common.arrays import looked_up
assert looked_up(np.array([5, 7]), np.ones(1_000_000, dtype=np.int32)).sum() == 7_000_000
"""


def said_by(code, **variables):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_the_readmes_example_does_not_import_numba():
    example = re.search(r"```python\n(.*?)```", README.read_text(), re.DOTALL)[1]
    assert said_by(f"{example}\nimport sys\nassert 'numba' not in sys.modules") == ""


def test_the_first_large_call_says_why_it_waits_and_later_ones_do_not_wait(tmp_path):
    assert said_by(LARGE_CALL, NUMBA_CACHE_DIR=str(tmp_path)).count("happens only once") == 1
    assert said_by(LARGE_CALL, NUMBA_CACHE_DIR=str(tmp_path)) == ""


def test_a_loop_is_compiled_anew_when_a_helper_in_another_file_changes(tmp_path):
    (tmp_path / "summing.py").write_text(
        "from eval_core.common.loops import loop\n"
        "from weighing import weight\n"
        "@loop\n"
        "def total(numbers):\n"
        "    return weight() * len(numbers)\n"
    )
    for weight in (2, 30):
        (tmp_path / "weighing.py").write_text(f"def weight():\n    return {weight}\n")
        call = f"import numpy, summing; assert summing.total(numpy.ones(1_000_000)) == {weight}_000_000"
        assert "happens only once" in said_by(call, PYTHONPATH=str(tmp_path))


@pytest.mark.skipif(
    not hasattr(numba.config, "CACHE_LOCATOR_CLASSES"), reason="This Numba has no such setting"
)
def test_a_large_call_works_where_no_folder_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    # Numba is left one place for its cache, and no user can make a folder inside a file.
    places = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": f"{tmp_path}/file/cache",
    }
    assert "Name such a folder in the variable NUMBA_CACHE_DIR" in said_by(LARGE_CALL, **places)


def test_a_long_list_that_many_requests_share_is_not_walked_as_python(monkeypatch):
    spent = []
    match = matching._match
    monkeypatch.setattr(Allowance, "seconds", 0.4)
    monkeypatch.setattr(
        matching,
        "_match",
        lambda *arguments, **outputs: spent.append(Allowance.seconds) or match(*arguments, **outputs),
    )
    for_everyone = pl.DataFrame({"item_id": range(1000), "rank": range(1, 1001)})
    result = evaluate(
        for_everyone, {user: [user] for user in range(500)}, ["recall@10"], catalogue=range(1000)
    )
    assert result["recall@10"] == 10 / 500
    assert spent == [0]
