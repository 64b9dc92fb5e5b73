import os

import psutil
import pytest
from polars.testing import assert_frame_equal

from eval_core import InputError
from eval_core.flows import nightly
from tests.support import small_log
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


def test_distant_workers_need_a_server_that_they_can_reach(folder, client):
    folder.configure('cluster = "tcp://scheduler.invalid:8786"\n' + small_log.LOG)
    with pytest.raises(InputError, match="Set PREFECT_API_URL"):
        nightly(folder.config)
