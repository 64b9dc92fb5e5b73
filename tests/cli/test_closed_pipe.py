"""A reader that goes away, as `head` does, changes neither the work nor the exit status."""

import os
import subprocess
import sys

import pytest

from tests.support import tastes
from tests.support.tastes import DATE

project = tastes.evaluated


def into_closed_pipe(project, *arguments, errors_too=False):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with os.fdopen(write_end, "wb") as pipe:
        return subprocess.run(
            [sys.executable, "-m", "eval_core", *arguments],
            cwd=project.path,
            stdout=pipe,
            stderr=pipe if errors_too else subprocess.PIPE,
            text=True,
            check=False,
        )


@pytest.mark.parametrize(
    ("arguments", "status", "verdict"),
    [(("new", "--baseline", "old"), 0, "pass"), (("old", "--baseline", "new", "--json"), 3, "fail")],
)
def test_the_gate_keeps_its_status_and_publishes(project, arguments, status, verdict):
    done = into_closed_pipe(project, "gate", *arguments)
    assert (done.returncode, "Error" in done.stderr) == (status, False)
    assert project.sql("select verdict from verdicts").item() == verdict


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", "--no-prefect", "--date", DATE),
        ("check",),
        ("score", "logs/2025-04-01.csv", "new.parquet"),
        ("diff", "new", "old"),
        ("sql", "--csv", "from user_values"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_other_commands_end_as_usual(project, arguments):
    assert into_closed_pipe(project, *arguments, errors_too=True).returncode == 0


def test_a_recipe_that_prints_is_not_refused(project):
    recipe = ["import polars as pl", "def train(history):", "    print('epoch 1', flush=True)"]
    project.write("talkative.py", [*recipe, "    return pl.read_parquet('new.parquet')"])
    project.configure(tastes.CONFIG + '[models.mine]\nrecipe = "talkative:train"\n')
    assert into_closed_pipe(project, "gate", "mine", "--baseline", "old", errors_too=True).returncode == 0


@pytest.mark.parametrize(("redirection", "status"), [(">&-", 0), ("2>&-", 0), (">/dev/full", 2)])
def test_a_stream_that_is_closed_or_full_gives_no_traceback(project, redirection, status):
    command = ["sh", "-c", f'"$0" -m eval_core gate new --baseline old --json {redirection}', sys.executable]
    done = subprocess.run(command, cwd=project.path, capture_output=True, text=True, check=False)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)
    assert "pass" in project.command("sql", "select verdict from verdicts").stdout
