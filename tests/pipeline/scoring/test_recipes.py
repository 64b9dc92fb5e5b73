"""Recipes: what they are given, what they may return, and how they fail."""

import subprocess
import sys

import polars as pl
import pytest

from eval_core import Split
from tests.support import processes, small_log
from tests.support.small_log import DATE

RECIPES = """
import atexit, multiprocessing, os, re, subprocess, sys, threading, time
from pathlib import Path
import numpy as np, polars as pl
from eval_core import Factors, TopK


def best(history, k=10):
    return history.group_by("item_id").agg(score=pl.len()).sort("score", "item_id", descending=True).head(k).collect()


def noting(history):
    with open("trained.txt", "a") as file:
        print(history.select(pl.col("time").max().dt.date()).collect().item(), file=file)
    return best(history)


def matrix(history):
    return TopK(range(300), *(np.tile(column.to_numpy(), (300, 1)) for column in best(history)))


def vectors(history):
    return Factors(range(300), np.ones((300, 1)), best(history)["item_id"], best(history)["score"].to_numpy()[:, None])


def function(history):
    top = best(history)
    return lambda requests: (top["item_id"], [top["score"]] * len(requests))


def raises(history):
    return history.collect()["rating"]


def hangs(history):
    time.sleep(60)


def nonsense(history):
    return 42


def dies(history):
    os._exit(7)


def leaves_a_thread(history):
    threading.Thread(target=time.sleep, args=(60,)).start()
    print("trained")
    return best(history)


def leaves_a_worker(history):
    worker = multiprocessing.get_context("spawn").Process(target=time.sleep, args=(60,))
    worker.start()
    Path("worker.txt").write_text(str(worker.pid))
    return best(history)


def raises_and_leaves_a_thread(history):
    leaves_a_thread(history)
    raise KeyError("the cause")


def tidies_up(history):
    atexit.register(Path("tidied.txt").touch)
    return best(history)


def holds_the_interpreter(history):
    sleep = [sys.executable, "-c", "import time; time.sleep(60)"]
    workers = [subprocess.Popen(sleep), subprocess.Popen(sleep, start_new_session=True)]
    Path("draft").write_text(" ".join(str(pid) for pid in (os.getpid(), *(worker.pid for worker in workers))))
    Path("draft").rename("family.txt")
    # No other thread of this process runs during a match, and this one takes minutes.
    re.match("(a+)+b", "a" * 32)
"""
NIGHT = f"from tests.support.project import Folder, Path; import sys; Folder(Path(sys.argv[1])).run('{DATE}')"


def project(folder, *tables):
    folder.write("recipes.py", [RECIPES])
    return small_log.write(
        folder, "".join(f'[models.{name}]\nrecipe = "recipes:{name}"\n{more}\n' for name, more in tables)
    )


def test_a_recipe_may_return_a_model_of_any_kind(folder):
    project(folder, ("best", "params = { k = 10 }"), ("matrix", ""), ("vectors", ""), ("function", ""))
    assert not folder.run(DATE).faults
    history = small_log.events().filter(pl.col("time") < small_log.CUTOFF)
    best = history.group_by("item_id").agg(score=pl.len()).sort("score", "item_id", descending=True).head(10)
    expected = Split.from_configuration(folder.config, DATE).evaluate(best)["ndcg@10"]
    values = dict(folder.sql("select model, value from headline").rows())
    assert [values[name] for name in ("best", "matrix", "vectors", "function")] == pytest.approx(
        [expected] * 4
    )
    assert "train_recipe" in str(folder.sql("select timings from runs").item().to_list())


def test_a_recipe_is_trained_up_to_its_last_turn_and_never_reused(folder):
    project(folder, ("noting", 'retrain = "3d"\nfrom = 2024-03-08'))
    folder.write("recs/2024-03-11.parquet", small_log.lists())
    for date in (DATE, DATE, "2024-03-11"):
        folder.run(date)
    assert (folder.path / "trained.txt").read_text().split() == ["2024-03-07", "2024-03-07", "2024-03-10"]


def test_a_broken_recipe_refuses_its_model_alone(folder):
    [fault] = (
        project(folder, ("raises", ""), ("hangs", 'timeout = "1s"'), ("nonsense", ""), ("dies", ""))
        .run(DATE)
        .faults
    )
    for cause in (
        'recipes.py", line',
        "ColumnNotFoundError",
        "stopped after 1 s",
        "is of the type int, which is not a model",
        "status 7",
    ):
        assert cause in fault
    assert "training.py" not in fault
    assert set(folder.sql("select model from headline")["model"]) == {"mine", "popular", "random"}


def test_a_finished_recipe_counts_whatever_it_left_running(folder, monkeypatch, capfd):
    monkeypatch.setattr("eval_core.pipeline.scoring.training._SECONDS_TO_EXIT", 0.2)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    names = ("leaves_a_thread", "leaves_a_worker", "raises_and_leaves_a_thread")
    [fault] = project(folder, *((name, 'timeout = "20s"') for name in names)).run(DATE).faults
    assert "KeyError: 'the cause'" in fault
    assert {"leaves_a_thread", "leaves_a_worker"} <= set(folder.sql("select model from headline")["model"])
    assert "trained" in capfd.readouterr().err
    worker = int((folder.path / "worker.txt").read_text())
    assert processes.eventually(lambda: not processes.is_running(worker), seconds=10)


def test_the_exit_handlers_of_a_recipe_run(folder):
    assert not project(folder, ("tidies_up", "")).run(DATE).faults
    assert (folder.path / "tidied.txt").exists()


def test_a_recipe_and_its_workers_end_when_nightrank_is_killed(folder, request):
    project(folder, ("holds_the_interpreter", ""))
    night = subprocess.Popen([sys.executable, "-c", NIGHT, folder.path], cwd=request.config.rootpath)
    request.addfinalizer(lambda: processes.end_family(night))
    listed = folder.path / "family.txt"
    processes.eventually(listed.exists)
    family = processes.children(night)
    assert set(map(int, listed.read_text().split())) <= {member.pid for member in family}
    night.kill()
    night.wait()
    try:
        processes.eventually(lambda: not processes.living(family), seconds=10)
    finally:
        for member in processes.living(family):
            member.kill()
