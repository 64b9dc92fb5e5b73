"""Time and peak memory where inputs are lopsided, and on worker processes: python -m benchmarks.limits [PART...]"""

import argparse
import datetime as dt
import shutil
import subprocess
import time
from collections import defaultdict
from contextlib import suppress
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import psutil

from benchmarks.harness import WORKSPACE, print_table, time_command
from benchmarks.projects import NIGHTRANK, Project, prefect_home

DATE = dt.date(2025, 3, 29)


def lopsided() -> None:
    """One user with very many events, and baskets of very many items, each at two sizes."""
    random, rows = np.random.default_rng(0), []
    cases = [("next_item", "events of one user", size, 1) for size in (100_000, 400_000)]
    cases += [("related_items", "baskets of 1,000 items", size, 1000) for size in (10, 40)]
    for task, label, size, basket in cases:
        shutil.rmtree(folder := WORKSPACE / "lopsided", ignore_errors=True)
        folder.mkdir(parents=True)
        # Half of them fall in the window.
        seconds = np.linspace(-7 * 86_400, 7 * 86_400, size, endpoint=False).astype(int).repeat(basket)
        log = {
            "user_id": np.arange(size).repeat(basket) % (1 if basket == 1 else size // 2),
            "item_id": random.integers(0, 200_000, len(seconds)),
        }
        pl.DataFrame(log | {"time": np.datetime64(DATE, "us") + seconds * 1_000_000}).write_parquet(
            folder / "log.parquet"
        )
        seed = np.arange(200_000).repeat(20)
        pl.DataFrame(
            {
                "seed_item_id": seed,
                "item_id": random.integers(0, 200_000, len(seed)),
                "score": random.random(len(seed)),
            }
        ).write_parquet(folder / "knn.parquet")
        (folder / "nightrank.toml").write_text(
            f'[log]\npath = "log.parquet"\n[evaluation]\ntask = "{task}"\nrequests = "all"\n'
            f'[models.knn]\npath = "knn.parquet"\ntrained_until = {DATE}'
        )
        run = time_command([NIGHTRANK, "run", "--date", str(DATE), "--no-prefect"], cwd=folder)
        rows.append([task, f"{size:,} {label}", run.seconds, run.peak_gb])
    print_table(["Task", "Log", "Seconds", "Peak GB"], rows)


def many_metrics() -> None:
    project, rows = Project(0.02).prepare(), []
    for metrics, limit in ((20, "500MB"), (200, "1GB")):
        names = [
            f"{name}@{k}" for k in range(1, metrics // 4 + 1) for name in ("ndcg", "map", "mrr", "recall")
        ]
        models = "".join(
            f'[models.m{number}]\npath = "recs/good"\ntrained_until = {project.date}\n'
            for number in range(27)
        )
        settings = (project.prepare().folder / "nightrank.toml").read_text().replace("4GB", limit)
        (project.folder / "nightrank.toml").write_text(f"{settings}{models}[evaluation]\nmetrics = {names}")
        run = project.command("run", "--date", project.date, "--no-prefect")
        rows.append([f"30 × {metrics}", limit, run.seconds, run.peak_gb])
    print_table(["Models × metrics", "memory_limit", "Seconds", "Peak GB"], rows)


def workers() -> None:
    """The peak of the flow's process and of its largest worker, as the log grows."""
    rows = []
    for project in (Project(0.1), Project(0.4), Project(1)):
        project.prepare(top='cluster = "local"').load()
        peaks, started, command = (
            defaultdict(int),
            time.perf_counter(),
            [NIGHTRANK, "run", "--date", project.date],
        )
        with psutil.Popen(command, cwd=project.folder, env=prefect_home(), stdout=subprocess.DEVNULL) as flow:
            while flow.poll() is None:
                with suppress(psutil.Error):
                    for process in (flow, *flow.children(recursive=True)):
                        peaks[process.pid] = max(peaks[process.pid], process.memory_info().rss)
                time.sleep(0.1)
        if flow.returncode:
            raise RuntimeError(f"The night at scale {project.label} exited {flow.returncode}.")
        rows.append(
            [
                project.label,
                time.perf_counter() - started,
                peaks.pop(flow.pid) / 1e9,
                max(peaks.values()) / 1e9,
            ]
        )
    print_table(["Scale", "Seconds", "The flow's GB", "A worker's GB"], rows)


def cold() -> None:
    """A small night, with nothing compiled yet and then again."""
    project = Project(0.002)
    with TemporaryDirectory() as cache:
        rows = []
        for label in ("The first ever", "Any later one"):
            command = [NIGHTRANK, "run", "--date", project.prepare().date, "--no-prefect"]
            rows.append(
                [
                    label,
                    time_command(command, cwd=project.folder, variables={"NUMBA_CACHE_DIR": cache}).seconds,
                ]
            )
    print_table(["A night of 200,000 events", "Seconds"], rows)


PARTS = {"cold": cold, "lopsided": lopsided, "many_metrics": many_metrics, "workers": workers}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    for part in parser.parse_args().parts or PARTS:
        PARTS[part]()
