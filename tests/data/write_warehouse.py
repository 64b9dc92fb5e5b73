"""Write format-N.tar.gz: a made-up project with its warehouse. Run it with the release that writes that format.

python tests/data/write_warehouse.py 1    # nightrank 0.1.0, commit 21056f2
python tests/data/write_warehouse.py 2    # nightrank 0.2.0, commit d2ec153
"""

import datetime as dt
import random
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

CONFIG = """
[log]
path = "logs/*.csv"
where = "item <> 'test'"
on_overwrite = "append"
max_malformed = 0.1
[evaluation]
window = "2d"
metrics = ["ndcg@10", "recall@10"]
[models.mine]
path = "recs.csv"
trained_until = 2025-03-01
"""
# From format 2 on: a reward estimate, and a verdict with checks and windows.
MORE_CONFIG = """
[impressions]
path = "shown.csv"
[gate]
min_users = 10
"""


def write_project(folder, version):
    draw = random.Random(0)

    def log(name, day, *more):
        time = dt.datetime(2025, 3, day, 12)
        rows = [
            f"u{draw.randrange(60)},{draw.randrange(40):03},{time},{draw.randint(1, 5)}" for _ in range(80)
        ]
        (folder / "logs" / name).write_text("\n".join(["user,item,time,rating", *rows, *more]) + "\n")

    def nightrank(*arguments):
        done = subprocess.run([sys.executable, "-m", "eval_core", *arguments], cwd=folder, check=False)
        assert done.returncode == 0 or arguments[0] == "gate"

    (folder / "logs").mkdir()
    (folder / "nightrank.toml").write_text(CONFIG + MORE_CONFIG * (version > 1))
    if version > 1:
        shown = [
            f"u{user},{item:03},{item + 1},{int((user + item + day) % 3 == 0)},2025-03-0{day} 12:00:00"
            for day in range(4, 8)
            for user in range(60)
            for item in range(10)
        ]
        (folder / "shown.csv").write_text("\n".join(["user,item,position,reward,time", *shown]))
    lists = [f"u{user},{item:03},{item + 1}" for user in range(60) for item in range(10)]
    (folder / "recs.csv").write_text("\n".join(["user,item,rank", *lists]))
    log("rotated.csv", 1, ",001,2025-03-01,1", "u1,test,2025-03-01,1", "u1,broken")
    log("overwritten.csv", 2)
    log("withdrawn.csv", 3)
    for day in range(4, 8):
        log(f"{day}.csv", day)
    nightrank("run", "--date", "2025-03-05")
    (folder / "logs/rotated.csv").unlink()
    log("overwritten.csv", 3)
    nightrank("forget", "--file", "logs/withdrawn.csv")
    nightrank("forget", "--user", "u7")
    nightrank("run", "--date", "2025-03-05", "--until", "2025-03-06")
    nightrank("gate", "mine", "--baseline", "popular", "--date", "2025-03-06")
    if version > 1:
        nightrank("gate", "mine", "--baseline", "popular", "--date", "2025-03-06", "--windows", "2")
    with duckdb.connect(folder / "warehouse/events.duckdb", read_only=True) as store:
        store.sql("select user_id, item_id, time, event, value from events").write_parquet(
            str(folder / "events.parquet")
        )
    (folder / "warehouse/report.html").unlink()


if __name__ == "__main__":
    version = int(sys.argv[1])
    with (
        TemporaryDirectory() as scratch,
        tarfile.open(Path(__file__).with_name(f"format-{version}.tar.gz"), "w:gz") as archive,
    ):
        write_project(Path(scratch), version)
        archive.add(scratch, ".")
