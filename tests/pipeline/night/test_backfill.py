"""A date of a backfill takes the same work however many runs came before it."""

import cProfile
import pstats
import shutil
from pathlib import Path

import pytest

import eval_core
from eval_core.configuration import read_configuration
from eval_core.pipeline.night.nightly import evaluate_dates
from eval_core.pipeline.steps import Steps
from eval_core.warehouse.runs import Runs
from tests.support import nights
from tests.support.nights import day
from tests.support.project import Folder

PACKAGE = str(Path(eval_core.__file__).parent)


def calls_to_evaluate(folder, numbers):
    """Return how often the package's functions were called."""
    configuration = read_configuration(folder.config)
    with cProfile.Profile() as profile:
        night = evaluate_dates(configuration, [day(number) for number in numbers], Steps(), None)
    assert (len(night.runs), night.faults, night.unchanged) == (len(numbers), [], [])
    by_function = pstats.Stats(profile).stats
    return sum(calls for (file, _, _), (calls, *_) in by_function.items() if file.startswith(PACKAGE))


def calls_for_a_further_date(path, earlier_runs, is_revision):
    folder = nights.write(Folder(path), nights.FIXED)
    folder.run(day(30))
    runs = folder.warehouse / "runs"
    for number in range(30 - earlier_runs, 30):
        shutil.copytree(runs / str(day(30)), runs / str(day(number)))
    if is_revision:
        for number in (31, 32, 33):
            shutil.copytree(runs / str(day(30)), runs / str(day(number)))
    # What a command does once cancels out.
    one_date = calls_to_evaluate(folder, [31])
    return calls_to_evaluate(folder, [32, 33]) - one_date


@pytest.mark.parametrize("is_revision", [False, True])
def test_the_work_for_a_date_does_not_grow_with_the_runs_before_it(tmp_path, is_revision):
    few = calls_for_a_further_date(tmp_path / "few", 30, is_revision)
    many = calls_for_a_further_date(tmp_path / "many", 130, is_revision)
    assert many - few < 100, "each of the 100 added runs costs a call"


def test_a_backfill_indexes_its_runs_and_those_that_a_kill_left_out(folder):
    nights.write(folder).run(day(31))
    (folder.warehouse / "runs/index").unlink()
    (folder.warehouse / "runs/2024-01-99").mkdir()
    assert not folder.run(day(33), day(32), day(34)).faults
    earlier = Runs(folder.warehouse).current_before(day(34))
    assert [run.date for run in earlier] == [day(33), day(32), day(31)]
    for number in range(31, 35):
        shutil.rmtree(folder.warehouse / f"runs/{day(number)}")
    assert [run.date for run in Runs(folder.warehouse).committed()] == [day(31), day(32), day(33), day(34)]
