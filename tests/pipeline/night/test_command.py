import subprocess
import sys
import time

import pytest

from eval_core.pipeline import progress
from tests.support import nights
from tests.support.nights import day, run_ids
from tests.support.project import nightrank


def test_a_backfill_in_steps_without_prefect(folder):
    code = "import sys; from eval_core.cli.main import app; app(standalone_mode=False); print(*sys.modules)"
    words = ["run", "--no-prefect", "--date", day(32), "--until", day(47), "--every", "1w"]
    command = [sys.executable, "-c", code, *map(str, words), "-c", nights.write(folder).config]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "prefect" not in done.stdout.splitlines()[-1].split()
    assert run_ids(folder) == [f"{day(number)}.1" for number in (32, 39, 46)]


@pytest.mark.parametrize(
    ("options", "words"), [(["--every", "7d"], "--date and --until"), (["--every", "often"], 'like "7d"')]
)
def test_a_bad_step_is_refused(folder, options, words):
    result = folder.configure(nights.SETTINGS).command("run", "--no-prefect", *options)
    assert (result.exit_code, words in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "words",
    [
        ["gate", "new", "--baseline", "a", "--baseline=b"],
        ["run", "--date", "2026-03-01", "--date", "2026-03-02"],
        ["check", "-c", "a.toml", "--config", "b.toml"],
    ],
)
def test_an_option_given_twice_is_refused(words):
    result = nightrank(*words)
    assert (result.exit_code, "is given 2 times" in result.stderr) == (2, True)


def test_a_log_gets_lines_for_slow_steps_only(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_WORTH_A_LINE", 0.2)
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0.1)
    with progress.shown():
        with progress.step("Quick"):
            pass
        for seconds in progress.each("Slow", [0, 0.4]):
            time.sleep(seconds)
    *running, done = capsys.readouterr().err.splitlines()
    assert running[0].startswith("Slow: 50% after")
    assert done.startswith("Slow: done in")


def test_the_leaderboard_gives_an_interval_among_any_candidates(folder):
    rows = ["user_id,item_id,label,score", "a,1,1,0.9", "a,2,0,0.1", "b,1,1,0.2", "b,2,0,0.8"]
    assert "95% interval" in nightrank("score", folder.write("scored.csv", rows)).stdout
