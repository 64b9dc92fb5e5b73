import os

import numpy as np
import psutil
import pytest
from polars.testing import assert_frame_equal

from eval_core import InputError, Split
from eval_core.flows import nightly
from eval_core.flows.cluster import on_loopback
from tests.support import business, small_log, task_logs
from tests.support.processes import living
from tests.support.project import Folder

pytest.importorskip("prefect_dask")

MODEL = '[models.function]\nscorer = "deadly:score"\ntrained_until = 2024-01-01\n'
# It notes who calls it, and kills the first worker that does.
DEADLY = """
import os, signal
from pathlib import Path
import numpy as np

def score(users, items):
    here = Path(__file__).parent
    if os.getpid() != int((here / "test").read_text()):
        (here / f"worker-{os.getpid()}").touch()
        try:
            (here / "armed").unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        except FileNotFoundError:
            pass
    return np.sin(np.outer(np.asarray(users, float), np.asarray(items, float)))
"""
WEIGHTED = """
import numpy as np
from weighted_sign import SIGN

def score(users, items):
    return SIGN * np.tile(np.asarray(items, float), (len(users), 1))
"""


def test_two_workers_give_the_tables_of_one_process_though_one_is_killed(folder, client):
    settings = small_log.write(folder, MODEL).config.read_text()
    for name, text in {"deadly.py": DEADLY, "test": str(os.getpid()), "armed": ""}.items():
        folder.write(name, [text])
    folder.configure('warehouse = "alone/warehouse"\nbatch_users = 30\n' + settings).run(small_log.DATE)
    nightly(folder.configure('cluster = "local"\nbatch_users = 30\n' + settings).config, small_log.DATE)

    workers = [int(file.name.removeprefix("worker-")) for file in folder.path.glob("worker-*")]
    assert len(workers) >= 2
    assert not (folder.path / "armed").exists()
    assert not living(psutil.Process(pid) for pid in workers if psutil.pid_exists(pid))
    for table in ("metrics", "comparisons", "data_quality", "user_metrics", "relevance", "ndcg_by_k"):
        query = f"from {table} order by all"
        assert_frame_equal(folder.sql(query), Folder(folder.path / "alone").sql(query), rel_tol=1e-12)


def test_workers_follow_eligibility_outcomes_and_stages(folder, client):
    log = task_logs.random_log(0, events=900, users=30)
    folder.write("lists.parquet", log.select(user_id="user", item_id="item").unique().with_columns(score=1))
    tables = business.OUTCOMES + business.Stock.random(0, log).write(folder)
    tables += f'[models.mine]\npath = "lists.parquet"\ntrained_until = {task_logs.DATE}\n'
    tables += 'sources = ["follows", "popular"]\nsource_depth = 2'
    task_logs.configure(folder, log, 'task = "next_item"\nseen = "keep"', tables)
    settings = (
        folder.config.read_text().replace("'map'", "'cg(outcome=spent)@2'").replace("users = 5", "users = 30")
    )
    folder.configure('warehouse = "alone/warehouse"\n' + settings).run(task_logs.DATE)
    nightly(folder.configure('cluster = "local"\n' + settings).config, task_logs.DATE)
    for table in ("metrics", "stages", "data_quality"):
        alone = Folder(folder.path / "alone").sql(f"from {table} order by all")
        assert len(alone)
        assert_frame_equal(folder.sql(f"from {table} order by all"), alone, rel_tol=1e-12)


def test_distant_workers_need_a_server_that_they_can_reach(folder, client):
    folder.configure('cluster = "tcp://scheduler.invalid:8786"\n' + small_log.LOG)
    with pytest.raises(InputError, match="Set PREFECT_API_URL"):
        nightly(folder.config)


def test_a_worker_that_outlives_a_run_scores_with_the_new_code(folder, client):
    from distributed import LocalCluster

    settings = small_log.write(folder, MODEL.replace("deadly", "weighted")).config.read_text()
    folder.write("weighted.py", [WEIGHTED])
    values = []
    with LocalCluster(**on_loopback(1)) as cluster:
        folder.configure(f'cluster = "{cluster.scheduler_address}"\n{settings}')
        for sign in ("1", "-1.0"):
            folder.write("weighted_sign.py", [f"SIGN = {sign}"])
            nightly(folder.config, small_log.DATE)
            values.append(folder.sql("select value from headline where model = 'function'").item())
    split = Split.from_configuration(folder.config, small_log.DATE)
    [metric] = folder.sql("select distinct metric from headline")["metric"]
    expected = [
        split.evaluate(
            lambda users, items, sign=sign: sign * np.tile(np.asarray(items, float), (len(users), 1))
        )[metric]
        for sign in (1, -1)
    ]
    assert values == pytest.approx(expected)
    assert values[0] != values[1]
