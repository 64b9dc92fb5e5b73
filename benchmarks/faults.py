"""Kill runs at random moments, and fill the disk under them. Exits 1 if the warehouse ever suffered.

    python -m benchmarks.faults [--kills 50] [--fills 42] [--disk FOLDER]

The pipeline runs without Prefect, so that faults land in the work. A full disk is a limit on the size of a
file, unless `--disk` names a small file system that may really be filled, such as a tmpfs of 64 MB.
"""

import argparse
import datetime as dt
import errno
import multiprocessing
import os
import random
import resource
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle, islice
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import polars as pl

from eval_core.common.machine import describe_machine_fault
from eval_core.configuration import read_configuration
from eval_core.errors import InputError
from eval_core.pipeline.night.nightly import FaultyNight, run_nightly
from eval_core.pipeline.steps import Steps

FIRST_DAY, DAYS, USERS, ITEMS = dt.date(2024, 1, 1), 14, 600, 200
VICTIMS_DATES = [dt.date(2024, 1, 11), dt.date(2024, 1, 12)]
OTHER_DATES = [dt.date(2024, 1, 10)]
WRITING_STEPS = [
    "load_log",
    "partition_log",
    "read_model",
    "score_batch",
    "commit_run",
    "publish",
    "write_report",
]
LARGEST_DISK = 1 << 30
SPAWN = multiprocessing.get_context("spawn")
SETTINGS = """
batch_users = 300
[log]
path = "logs/*.csv"
[evaluation]
window = "2d"
[models.mine]
path = "recs.csv"
trained_until = 2024-01-01
"""
# Each of these finds rows only in a database that was read halfway through a change.
INCONSISTENCIES = {
    "a run lacks metrics": "select run_id from runs except select run_id from metric_revisions",
    "metrics are not the current runs'": "select run_id from metrics except select run_id from runs where is_current",
    "a date lacks a model": "select date from runs left join headline using (date) group by date "
    "having count(distinct model) <> 3",
    "per-user rows disagree": "from headline anti join (select model, avg(value) as mean from user_metrics "
    "where metric = 'ndcg@10' and candidates = 'full' group by model) own "
    "on own.model = headline.model and abs(mean - value) < 1e-6 where date = (select max(date) from headline)",
}


@dataclass(frozen=True)
class Shop:
    folder: Path
    warehouse: Path

    @classmethod
    def create(cls, folder: Path, warehouse: Path) -> "Shop":
        (folder / "logs").mkdir(parents=True)
        (folder / "nightrank.toml").write_text(f"warehouse = '{warehouse}'\n{SETTINGS}")
        user, rank = np.divmod(np.arange(USERS * 20), 20)
        lists = {"user_id": user, "item_id": (user + 7 * rank) % ITEMS, "rank": rank + 1}
        pl.DataFrame(lists).write_csv(folder / "recs.csv")
        (shop := cls(folder, warehouse)).add_events(10_000)
        return shop

    def add_events(self, count: int = 200) -> None:
        """Late events for every date, so that each run has something to load, restate and publish."""
        number = self.log_files()
        draw = np.random.default_rng(number).integers
        times = np.datetime64(FIRST_DAY, "us") + draw(DAYS * 86_400, size=count) * 1_000_000
        events = {"user_id": draw(USERS, size=count), "item_id": draw(ITEMS, size=count), "time": times}
        pl.DataFrame(events).write_csv(draft := self.folder / "events.tmp")
        draft.rename(self.folder / "logs" / f"{number}.csv")

    def log_files(self) -> int:
        return len(list((self.folder / "logs").iterdir()))

    def run(self, dates: list[dt.date], steps: Steps | None = None) -> set[str]:
        night = run_nightly(read_configuration(self.folder / "nightrank.toml"), dates, steps)
        if night.faults:
            raise FaultyNight(night)
        return {run.id for run in night.runs}

    def read(self) -> set[str]:
        """The published runs, as an analyst's own DuckDB sees them. Raises if the tables disagree."""
        with closing(duckdb.connect(self.warehouse / "metrics.duckdb", read_only=True)) as connection:
            for name, query in INCONSISTENCIES.items():
                assert not connection.execute(query).fetchall(), name
            assert _read_for_dashboard(connection, self.warehouse / "tables" / "headline.parquet")
            return {run_id for (run_id,) in connection.execute("select run_id from runs").fetchall()}

    def check_recovery(self) -> None:
        """One more run must clear up, and give the numbers of a warehouse that met no fault."""
        untroubled = Shop.create(self.folder / "untroubled", self.folder / "untroubled" / "warehouse")
        shutil.copytree(self.folder / "logs", untroubled.folder / "logs", dirs_exist_ok=True)
        values = []
        for shop in (self, untroubled):
            shop.run(OTHER_DATES + VICTIMS_DATES)
            metrics = pl.read_parquet(shop.warehouse / "tables" / "metrics.parquet")
            values.append(
                metrics.sort("date", "model", "candidates", "segment", "metric")["value"].to_numpy()
            )
        np.testing.assert_allclose(values[0], values[1], rtol=1e-9)
        left = {path.name for path in self.warehouse.iterdir() if path.suffix != ".lock"}
        left -= {path.name for path in untroubled.warehouse.iterdir()}
        assert not left, f"left behind: {left}"


def _read_for_dashboard(connection: duckdb.DuckDBPyConnection, file: Path) -> list[Any]:
    """DuckDB opens a Parquet file twice, so a swap in between fails the query. Only that is tried again."""
    with file.open("rb") as before:
        try:
            return connection.execute("from read_parquet(?)", [str(file)]).fetchall()
        except duckdb.Error:
            if os.path.samestat(os.fstat(before.fileno()), file.stat()):
                raise
    print(f"A query of {file.name} met its swap, and was repeated.", file=sys.stderr)
    return _read_for_dashboard(connection, file)


class Announcing(Steps):
    def __init__(self, announce: Callable[[str], None]) -> None:
        super().__init__()
        self._announce = announce

    @contextmanager
    def _timed(self, step: Callable[..., Any]) -> Iterator[None]:
        self._announce(step.__name__)
        with super()._timed(step):
            yield


def kill_runs(folder: Path, kills: int, seed: int = 0) -> tuple[Counter[str], int]:
    """The kills by the step that they landed in, and the number of reads. Raises on any harm."""
    shop, draw, landed = Shop.create(folder, folder / "warehouse"), random.Random(seed), Counter[str]()
    started = time.perf_counter()
    promised = shop.run(VICTIMS_DATES)
    seconds, stop = time.perf_counter() - started, folder / "stop"
    with ProcessPoolExecutor(2, SPAWN) as pool:
        writer, reader = pool.submit(_keep_writing, shop, stop), pool.submit(_keep_reading, shop, stop)
        try:
            while landed.total() < kills:
                if step := _kill_one(shop, draw.uniform(0, 1.5 * seconds)):
                    landed[step] += 1
        finally:
            stop.touch()
    reads, seen = reader.result()
    promised |= writer.result() | seen
    promised |= {f"{run.parent.name}.{int(run.name)}" for run in shop.warehouse.glob("runs/*/*")}
    shop.check_recovery()
    assert promised <= shop.read(), f"lost: {promised - shop.read()}"
    return landed, reads


def _kill_one(shop: Shop, delay: float) -> str | None:
    """The step that the run was in, unless it had finished."""
    heard, told = SPAWN.Pipe(duplex=False)
    victim = SPAWN.Process(target=_be_victim, args=(shop, told))
    victim.start()
    told.close()
    step = heard.recv()
    victim.join(delay)
    victim.kill()
    victim.join()
    assert victim.exitcode in (0, -9), f"a run failed by itself, with status {victim.exitcode}"
    with suppress(EOFError):
        while True:
            step = heard.recv()
    return step or None


def _be_victim(shop: Shop, told: Connection) -> None:
    shop.add_events()
    shop.run(VICTIMS_DATES, Announcing(told.send))
    told.send("")


def _keep_writing(shop: Shop, stop: Path) -> set[str]:
    """Starts a run whenever a victim does."""
    written, files = set[str](), 0
    while not stop.exists():
        if files < (files := shop.log_files()):
            written |= shop.run(OTHER_DATES)
        time.sleep(0.02)
    return written


def _keep_reading(shop: Shop, stop: Path) -> tuple[int, set[str]]:
    reads, seen = 0, set[str]()
    while not stop.exists():
        now = shop.read()
        assert seen <= now, f"vanished: {seen - now}"
        reads, seen = reads + 1, now
        time.sleep(0.05)
    return reads, seen


def fill_disks(folder: Path, fills: int, disk: Path | None = None, seed: int = 0) -> Counter[str]:
    """How the runs ended, whose disk filled up at the start of each step in turn. Raises on any harm."""
    # A limit on files holds for a whole process, so this takes one of its own.
    with ProcessPoolExecutor(1, SPAWN) as pool:
        return pool.submit(_fill_disks, folder, fills, disk, seed).result()


def _fill_disks(folder: Path, fills: int, disk: Path | None, seed: int) -> Counter[str]:
    shop, draw, endings = (
        Shop.create(folder, (disk or folder) / "warehouse"),
        random.Random(seed),
        Counter[str](),
    )
    promised = shop.run(VICTIMS_DATES[:1])
    for step in islice(cycle(WRITING_STEPS), fills):
        shop.add_events()
        try:
            with _filling(step, room=int(2 ** draw.uniform(8, 17)), disk=disk) as steps:
                shop.run(VICTIMS_DATES[:1], steps)
            endings["finished"] += 1
        except Exception as error:
            endings[_ending(error, step)] += 1
        assert promised <= shop.read()
        promised |= shop.run(VICTIMS_DATES[:1])
    shop.check_recovery()
    return endings


def _ending(error: Exception, step: str) -> str:
    message = str(error) if isinstance(error, InputError) else describe_machine_fault(error) or ""
    if not any(os.strerror(number) in message for number in (errno.ENOSPC, errno.EFBIG)):
        return f"unexplained in {step}: {error!r}"
    return f"called bad input in {step}" if isinstance(error, InputError) else "explained"


@contextmanager
def _filling(step: str, room: int, disk: Path | None) -> Iterator[Steps]:
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(starting: str) -> None:
        if starting == step and disk:
            (disk / "ballast").write_bytes(bytes(max(0, shutil.disk_usage(disk).free - room)))
        elif starting == step:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))

    try:
        yield Announcing(fill)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        if disk:
            (disk / "ballast").unlink(missing_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--fills", type=int, default=42)
    parser.add_argument("--disk", type=Path)
    options = parser.parse_args()
    if options.disk and shutil.disk_usage(options.disk).total > LARGEST_DISK:
        parser.error("--disk will be filled, so it must be a file system of its own, of at most 1 GB.")
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory(dir=options.disk) as on_disk:
        landed, reads = kill_runs(Path(folder, "kills"), options.kills)
        print(f"{landed.total()} kills, {reads:,} consistent reads, no run lost. By step: {dict(landed)}")
        endings = fill_disks(Path(folder, "fills"), options.fills, options.disk and Path(on_disk))
        print(f"{endings.total()} full disks, each followed by a good run: {dict(endings)}")
    sys.exit(any("unexplained" in ending for ending in endings))


if __name__ == "__main__":
    main()
